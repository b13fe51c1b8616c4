// Strongly connected components: the largest sets of nodes that all lead to one another.
#pragma once

#include "agent/graph/graph.h"

struct components {
    uint32_t count;
    uint32_t *numbers; // of each node's component
};

LH_MUST_USE struct lh_error *components_find(struct lh_arena *arena, const struct graph *graph,
                                             struct components *components);
