// Turns a path of any length into a few steps. A run of one label is one step, and a short pattern
// that repeats is given once: A B A B A B is 3 A, 3 B. If that leaves too many, the middle goes.
#pragma once

#include "agent/graph/holdings.h"
#include "agent/graph/vote.h"

enum { FOLD_MOST_STEPS = 12 };

struct block_path {
    const uint32_t *labels, *groups; // of each of its blocks, from the root outwards
    uint32_t length;
    uint32_t skipped_before; // blocks between the root and the first of these
};

/// Fills `span->path`.
LH_MUST_USE struct lh_error *fold_path(struct lh_arena *arena, struct block_path path,
                                       Lh__Holdings__Span *span);

/// Like blocks, as they are counted.
struct step {
    uint32_t label;
    uint64_t count;
    struct vote groups;
};

/// `group` may be GRAPH_NONE.
void step_add(struct step *step, uint32_t group, uint64_t count);

/// NULL if there is no memory.
LH_MUST_USE Lh__Holdings__Step *step_to_pb(struct lh_arena *arena, const struct step *step);
