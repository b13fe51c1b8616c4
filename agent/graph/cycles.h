// The cycles among lost blocks. Those whose members have the same set of labels are of one kind.
#pragma once

#include "agent/graph/lost.h"

struct cycle_kind {
    uint32_t number; // its index in `kinds`
    uint64_t count, bytes;
    uint64_t kept_bytes; // a block that is in no cycle counts for the nearest that leads to it
};

struct cycles {
    const struct lost *lost;
    LH_VECTOR(struct cycle_kind) kinds;
    uint32_t *block_kinds; // of each lost block; GRAPH_NONE if it is in no cycle
};

LH_MUST_USE struct lh_error *cycles_find(struct lh_arena *arena, const struct lost *lost,
                                         struct cycles *cycles);

/// Fills the group's `cycle_bytes` from the indexes of its members, and gives `cycle` the number of
/// a kind.
void cycles_describe_group(const struct cycles *cycles, const uint32_t *members, uint32_t count,
                           Lh__Holdings__Group *group);

/// Fills `holdings->cycles` with the heaviest kinds, counting what they keep, and those that its
/// groups have. Makes each group's `cycle` an index into them.
LH_MUST_USE struct lh_error *cycles_describe(struct lh_arena *arena, const struct cycles *cycles,
                                             Lh__Holdings *holdings);
