// Builds a heap's graph for a test, one node and edge at a time.
#pragma once

#include "agent/graph/holdings.h"

struct sketch_edge {
    uint32_t from, to;
};

/// Zeroed, it is empty.
struct sketch {
    struct lh_arena arena;
    LH_VECTOR(struct graph_root) roots;
    LH_VECTOR(uint64_t) bytes;
    LH_VECTOR(uint32_t) labels;
    LH_VECTOR(struct graph_member) members;
    LH_VECTOR(struct sketch_edge) edges;
    struct heap_graph heap; // once it is finished
};

void sketch_deinit(struct sketch *sketch);

/// These return the node. All roots come before any block.
uint32_t sketch_root(struct sketch *sketch, uint32_t rank, uint32_t family);
uint32_t sketch_unsampled(struct sketch *sketch, uint32_t label, uint64_t bytes);
/// As in exact mode: it is a member of the group that has its label's number.
uint32_t sketch_block(struct sketch *sketch, uint32_t label, uint64_t bytes);
/// A new block that `holder` points to.
uint32_t sketch_child(struct sketch *sketch, uint32_t holder, uint32_t label, uint64_t bytes);

/// Makes the latest block a member, which stands for `count` blocks like it.
void sketch_sample(struct sketch *sketch, uint32_t group, double count);

void sketch_edge(struct sketch *sketch, uint32_t from, uint32_t to);

/// Finishes the sketch, in whose arena the result is.
Lh__Holdings *sketch_holdings(struct sketch *sketch, uint32_t most_groups);

/// Such as "1A (7) 3B/2": counts and labels as letters, with what is skipped. A group is given only
/// if it has not its label's number.
const char *steps_text(Lh__Holdings__Step *const *steps, size_t count);
