// The facts of a small graph, found straight from their definitions.
#pragma once

#include "agent/graph/holdings.h"

struct naive {
    const struct heap_graph *heap;
    uint32_t **distances; // [from][to], in edges; GRAPH_NONE if there is no path
    bool **dominates;     // [above][below], both held; each dominates itself
    bool *is_held;
    const struct graph_member **members; // of each node, or NULL
};

struct naive naive_of(struct lh_arena *arena, const struct heap_graph *heap);

bool naive_reaches(const struct naive *naive, uint32_t from, uint32_t to);

/// True of a node and itself.
bool naive_same_component(const struct naive *naive, uint32_t a, uint32_t b);

bool naive_in_lost_cycle(const struct naive *naive, uint32_t node);

bool naive_has_edge(const struct naive *naive, uint32_t from, uint32_t to);
