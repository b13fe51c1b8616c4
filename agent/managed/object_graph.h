// Turns a complete dump into a graph in the compact form. Each static field is a root of its own,
// and each other kind of root is one. Pure.
#pragma once

#include "agent/graph/holdings.h"
#include "agent/managed/type_table.h"

/// It may not be moved.
struct object_graph {
    struct lh_arena arena, edges_arena;
    struct heap_graph heap;
    struct type_list types; // a label is one of these
    struct gc_root *roots;  // the kind and field of each
};

/// Empties the dump's lists as it goes, and borrows its texts. `graph` must be zeroed.
LH_MUST_USE struct lh_error *object_graph_make(struct gc_dump *dump, struct object_graph *graph);

void object_graph_deinit(struct object_graph *graph);
