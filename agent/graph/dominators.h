// The dominator tree. A node dominates another if every path from a root to that goes through it.
#pragma once

#include "agent/graph/graph.h"

/// The nodes that a root reaches have places from 1 on, each after its dominators. Place 0 stands
/// for all roots together, and has no node.
struct dominators {
    uint32_t place_count;
    uint32_t *places;  // of each node; 0 if no root reaches it. It has one entry to spare
    uint32_t *nodes;   // of each place
    uint32_t *parents; // of each place: that of its nearest dominator
};

LH_MUST_USE struct lh_error *dominators_find(struct lh_arena *arena, const struct graph *graph,
                                             struct dominators *tree);
