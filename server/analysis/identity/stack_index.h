// Which of a fleet's stacks pass through a function, so that the search for each of a service's
// findings reads only its own rows. It fills as it is asked. Zeroed, it is empty.
#pragma once

#include "proto/fleet.h"

typedef LH_VECTOR(uint64_t) stack_ids;

/// It serves one fleet and its excerpts, which must not change meanwhile.
struct stack_index {
    struct lh_arena arena;
    struct lh_map snapshots, stacks;           // those that it has taken in
    struct lh_map by_site, by_nameless_module; // to stack_ids
    stack_ids frameless;
    struct lh_map builds;
};

void stack_index_deinit(struct stack_index *index);

/// Quick if it has this snapshot already.
LH_MUST_USE struct lh_error *stack_index_add(struct stack_index *index,
                                             const struct lh_fleet *fleet,
                                             const struct lh_snapshot *snapshot);

/// Adds to `ids`, in `arena`, the stacks that have this site, a nameless frame in this module, or
/// no frames. Some may come twice.
LH_MUST_USE struct lh_error *stack_index_find(const struct stack_index *index, uint64_t site,
                                              const char *module, struct lh_arena *arena,
                                              stack_ids *ids);

/// The id of the module in the snapshot's stacks, or NULL.
LH_MUST_USE struct lh_error *stack_index_build(struct stack_index *index,
                                               const struct lh_fleet *fleet,
                                               const struct lh_snapshot *snapshot,
                                               const char *module, const char **build);
