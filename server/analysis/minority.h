// Finds the bugs of one version or one node that pooling would hide behind what the same stack
// does, harmlessly, everywhere else.
#pragma once

#include "server/analysis/merge.h"

struct minority_search {
    const struct catalog *catalog;
    const struct callers *callers;
    const struct profiles *whole; // of the group to search
    const bool *is_settled;       // by path: proven to leak, or vouched for by older processes
};

/// Appends bugs whose `peers` are the minority, all in `arena`.
LH_MUST_USE struct lh_error *
minority_bugs(struct lh_arena *arena, const struct minority_search *search, struct bug_list *found);
