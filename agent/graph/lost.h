// The blocks that no root reaches, as a graph of their own, and which of them lead to the others.
#pragma once

#include "agent/graph/components.h"
#include "agent/graph/paths.h"

/// Here a block is a node of `graph`, and an array has an entry for each unless it says otherwise.
struct lost {
    const struct heap_graph *heap;
    const uint32_t *groups; // of each of the heap's nodes
    struct graph graph;     // with no roots, and no edge from a block to itself
    uint32_t *blocks;       // of each of the heap's nodes; GRAPH_NONE if it is held
    uint32_t *nodes;        // in the heap
    struct components components;
    bool *has_referrer;
    /// The nearest block that leads to it, of those in components that no other leads to.
    uint32_t *owners;
    uint32_t *counted_for; // the last group that it was counted for as an owner
};

/// `paths` is from the roots.
LH_MUST_USE struct lh_error *lost_find(struct lh_arena *arena, const struct heap_graph *heap,
                                       const uint32_t *groups, const struct paths *paths,
                                       struct lost *lost);

/// Fills the group's `direct_bytes` and `owner`, from the indexes of its members.
LH_MUST_USE struct lh_error *lost_describe_group(struct lh_arena *arena, struct lost *lost,
                                                 const uint32_t *members, uint32_t count,
                                                 Lh__Holdings__Group *group);
