// The live blocks of a heap, and which of them an address points into.
#pragma once

#include "agent/graph/graph.h"
#include "agent/heap/areas.h"

enum { BLOCK_MOST_SLACK_BYTES = UINT16_MAX, BLOCK_ADDRESS_BITS = 48 };

struct block {
    uint64_t start;
    uint64_t bytes : BLOCK_ADDRESS_BITS;
    /// Beyond what the program asked for. It may keep pointers there, by malloc_usable_size.
    uint64_t slack_bytes : 16;
};

/// Even an empty block can be pointed to.
static inline uint64_t block_end(struct block block)
{
    return block.start + LH_MAX((uint64_t)block.bytes, 1);
}

/// The same for blocks of like size, whether or not the probe knows what was asked for.
static inline uint64_t block_like_bytes(struct block block)
{
    uint64_t bytes = (uint64_t)block.bytes + block.slack_bytes;
    return bytes <= 4 * LH_KIB ? bytes : UINT64_C(1) << (63 - __builtin_clzll(bytes));
}

/// On the heap.
typedef LH_VECTOR(struct block) block_list;

void blocks_deinit(block_list *blocks);
void blocks_sort(block_list *blocks);

/// Of a sorted list; NULL if none begins there.
struct block *blocks_starting_at(const block_list *blocks, uint64_t start);

/// Zeroed, it is empty.
struct block_finder {
    const struct block *blocks;
    uint64_t lowest, highest;
    LH_VECTOR(struct zone) zones;
    LH_VECTOR(uint32_t)
    firsts; // for each slice of each zone, the first block that begins there or later
};

/// Borrows the blocks, which must be sorted, apart, and fewer than GRAPH_NONE.
LH_MUST_USE struct lh_error *block_finder_init(struct block_finder *finder,
                                               const block_list *blocks);
void block_finder_deinit(struct block_finder *finder);

/// The index of the last block that begins at or below the address, or GRAPH_NONE.
uint32_t block_finder_below(const struct block_finder *finder, uint64_t address);

/// The index of the block that a word points into, or GRAPH_NONE. Its top bits may hold a tag.
static inline uint32_t block_finder_target(const struct block_finder *finder, uint64_t word)
{
    uint64_t address = word & ((UINT64_C(1) << BLOCK_ADDRESS_BITS) - 1);
    if (address - finder->lowest >= finder->highest - finder->lowest)
        return GRAPH_NONE;
    uint32_t index = block_finder_below(finder, address);
    return address < block_end(finder->blocks[index]) ? index : GRAPH_NONE;
}
