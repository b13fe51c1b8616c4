// What makes blocks alike: their stack where every block has one, their C++ class, or else their
// size.
#pragma once

#include "agent/heap/inventory.h"

struct label {
    uint64_t vtable;      // its address, or 0
    uint64_t block_bytes; // 0 unless nothing else is known
    uint32_t group;       // or GRAPH_NONE
};

typedef LH_VECTOR(struct label) label_list;

/// Fills `numbers` with an index into `labels` for each block.
LH_MUST_USE struct lh_error *labels_assign(struct lh_arena *arena, const struct core *core,
                                           const struct inventory *inventory, label_list *labels,
                                           uint32_t *numbers);
