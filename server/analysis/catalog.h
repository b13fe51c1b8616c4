// Decides which stacks are the same across nodes and releases, and numbers them as call paths.
// Stacks match by function names. Where all that match come from one build, lines tell them apart.
#pragma once

#include "server/analysis/frames.h"

struct call_path {
    const struct lh_stack *stack; // the heaviest of those that it stands for
    const uint64_t *functions;    // each frame's frame_function_key
    struct own_frames own;
};

/// Zeroed but for `kind`, it is empty. Add every snapshot, finish, and then look rows up.
/// It borrows from the fleets.
struct catalog {
    Lh__Kind kind;
    LH_VECTOR(struct call_path) paths; // in an order that the order of adding does not affect
    LH_VECTOR(struct catalog_stack *) stacks;
    struct lh_map stacks_by_id;
    struct lh_arena arena;
};

void catalog_deinit(struct catalog *catalog);

/// Takes note of the rows of the catalog's kind.
LH_MUST_USE struct lh_error *catalog_add(struct catalog *catalog, const struct lh_fleet *fleet,
                                         const struct lh_snapshot *snapshot);

LH_MUST_USE struct lh_error *catalog_finish(struct catalog *catalog);

/// An index into `paths`, for a row that was added.
size_t catalog_path_of(const struct catalog *catalog, const struct lh_fleet *fleet,
                       const struct lh_row *row);
