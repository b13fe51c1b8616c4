// Acts on one firing: finds its snapshot, starts or joins a hunt, and has it told. A crash at any
// point leaves it pending, and the hunt's key makes the second try harmless.
#pragma once

#include "server/jobs/runner.h"
#include "server/store/firings.h"

/// `*is_settled` is false if it is to be tried again shortly.
LH_MUST_USE struct lh_error *firing_settle(const struct job_context *context,
                                           const Lh__Trigger *trigger,
                                           const struct stored_firing *firing, int64_t now_unix_ms,
                                           bool *is_settled);
