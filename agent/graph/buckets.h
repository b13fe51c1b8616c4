// A counting sort of the indexes of an array, by the keys in it.
#pragma once

#include "agent/graph/graph.h"

struct buckets {
    uint32_t *starts;  // key k has those from starts[k] up to starts[k + 1]
    uint32_t *indexes; // rising within a key
};

/// Leaves out those whose key is GRAPH_NONE.
LH_MUST_USE struct lh_error *buckets_sort(struct lh_arena *arena, const uint32_t *keys,
                                          uint32_t count, uint32_t key_count,
                                          struct buckets *buckets);
