// A heap as a directed graph. It knows nothing of where its nodes came from. Pure.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/// A node, label or group that is none.
#define GRAPH_NONE UINT32_MAX

/// Nodes below `root_count` are roots: they have no size, and no edge leads to one. The rest are
/// blocks. Edges may repeat, and may lead from a block to itself, which makes no cycle.
struct graph {
    uint32_t node_count, root_count;
    const uint32_t *first_edges; // node n has those from first_edges[n] up to first_edges[n + 1]
    const uint32_t *targets;     // of each edge
};
