// All the live blocks of a core's heap: those of glibc's arenas and those of the probe's tables, as
// one list.
#pragma once

#include "agent/graph/holdings.h"
#include "agent/heap/blocks.h"
#include "agent/heap/samples.h"

/// Zeroed, it is empty.
struct inventory {
    block_list blocks;                      // sorted and apart
    LH_VECTOR(struct graph_member) members; // the sampled ones; `node` is an index into `blocks`
    area_set understood; // sealed: nothing here holds a block, unless it is in one
    const char *allocator;
    bool has_estimates; // some member stands for other blocks too
    bool lacks_blocks;  // some in `understood` may not be listed
    bool has_unknown_heaps;
    bool has_left_threads; // behind, when it was forked
    uint64_t unread_bytes; // of heaps, from where they make no sense
    uint64_t unsure_bytes; // of what look like mapped chunks, listed only if they are sampled
};

void inventory_deinit(struct inventory *inventory);

static inline bool inventory_is_damaged(const struct inventory *inventory)
{
    return inventory->unread_bytes || inventory->has_unknown_heaps;
}

/// GRAPH_NONE unless the block is a member.
uint32_t inventory_group_of(const struct inventory *inventory, uint32_t block);

/// `samples` is empty for a process with no probe. LH_UNSUPPORTED if the blocks cannot be listed.
LH_MUST_USE struct lh_error *inventory_take(const struct core *core, const struct samples *samples,
                                            struct inventory *inventory);
