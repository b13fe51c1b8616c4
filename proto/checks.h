// Checks of single fields of a message from outside. `what` names the field in the error.
#pragma once

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"

/// Cleans it in place. It may be NULL.
LH_MUST_USE static inline struct lh_error *lh_check_text(const char *what, char *text,
                                                         size_t most_bytes)
{
    if (text && strlen(text) > most_bytes)
        return lh_error_new(LH_LIMIT, "%s is longer than %zu bytes", what, most_bytes);
    lh_text_clean(text);
    return NULL;
}

LH_MUST_USE static inline struct lh_error *lh_check_range(const char *what, int64_t value,
                                                          int64_t most)
{
    if (value < 0 || value > most)
        return lh_error_new(LH_MALFORMED, "%s is %" PRId64 ", which is out of range", what, value);
    return NULL;
}
