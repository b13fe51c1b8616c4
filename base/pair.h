// Two pieces of work at once.
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct lh_error *lh_pair_fn(void *work);

/// Runs `second` on a new thread if `may_overlap` and one can be had, or else after `first`.
/// Both always run. If both fail, the error is that of `first`.
LH_MUST_USE struct lh_error *lh_run_pair(lh_pair_fn *run, void *first, void *second,
                                         bool may_overlap);
