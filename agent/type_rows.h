// Turns a table of managed types into a snapshot, in which a type is a stack of one frame. Pure.
#pragma once

#include "agent/collect/compact_snapshot.h"
#include "proto/stack.h"

/// The types of the snapshots that the server may still ask about. Zeroed, it is empty.
struct type_names {
    struct lh_arena arena;
    struct lh_map by_stack;
};

/// Leaves it empty and usable.
void type_names_deinit(struct type_names *names);

/// False if `id` is no type's. The stack borrows from `names`.
bool type_names_find(const struct type_names *names, uint64_t id, struct lh_raw_stack *stack);

/// Checks the table, adds its rows to an empty snapshot, and keeps its names.
LH_MUST_USE struct lh_error *type_rows_add(const Lh__TypeTable *table, struct type_names *names,
                                           struct compact_snapshot *snapshot);
