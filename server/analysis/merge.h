// Makes one bug of the call paths that grow under a function that they share.
#pragma once

#include "server/analysis/blame.h"
#include "server/analysis/trend.h"

/// A process is warming up, or just busier, until it holds this much more than others do.
#define WARM_UP_MARGIN 1.5

struct bug {
    LH_VECTOR(size_t) paths; // the chief one, with most bytes, is first
    double bytes;            // gained; for what is level, held
    struct trend trend;
    const struct peers *peers; // in which it was found
    uint32_t blame;            // in the first path
    /// If it shows only in some versions or nodes taken alone, those. Elsewhere its stacks hold
    /// what is no part of it.
    LH_VECTOR(const struct peers *) minorities;
};

struct bug_list {
    LH_VECTOR(struct bug) bugs;
};

LH_MUST_USE struct lh_error *bug_add_path(struct lh_arena *arena, struct bug *bug, size_t path,
                                          double bytes, bool is_chief);

/// `courses` has one for each path. Those that come as bounded stay so; the rest are filled in.
/// Gives a bug for whatever grows, having allowed for the number of tests made.
LH_MUST_USE struct lh_error *merge_bugs(struct lh_arena *arena, const struct catalog *catalog,
                                        const struct callers *callers,
                                        const struct profiles *profiles, enum course *courses,
                                        struct bug_list *found);
