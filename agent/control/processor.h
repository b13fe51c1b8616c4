// leakhound-attach and leakhound-inspect are built only for x86-64. Header only.
#pragma once

#include "base/error.h"

/// Refuses what needs either of them elsewhere. `advice` says what works instead.
LH_MUST_USE static inline struct lh_error *processor_permit(LH_UNUSED const char *deed,
                                                            LH_UNUSED const char *advice)
{
#if defined(__x86_64__)
    return NULL;
#else
    return lh_error_new(LH_UNSUPPORTED, "an arm64 node cannot %s; %s", deed, advice);
#endif
}
