// Shortest paths, by a breadth-first search that can be given more sources and go on. A node stays
// with the source that reached it first.
#pragma once

#include "agent/graph/holdings.h"

struct paths {
    const struct graph *graph;
    uint32_t *origins; // of each node: the source of its path, or GRAPH_NONE if it has none
    uint32_t *parents; // of each node that was reached, but for sources; NULL if not wanted
    uint32_t *order;   // the nodes reached, each after its parent
    uint32_t reached_count, followed_count;
};

/// With no sources yet, and no `parents`.
LH_MUST_USE struct lh_error *paths_init(struct lh_arena *arena, const struct graph *graph,
                                        struct paths *paths);

/// `node` must not have been reached.
void paths_add_source(struct paths *paths, uint32_t node);

/// Reaches all that the sources so far lead to.
void paths_extend(struct paths *paths);

/// From the roots, one rank after another, with `parents`.
LH_MUST_USE struct lh_error *paths_from_roots(struct lh_arena *arena, const struct heap_graph *heap,
                                              struct paths *paths);
