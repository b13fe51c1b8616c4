// The live sampled blocks, by address. Needs the lock unless it says otherwise.
//
// The filter and the tables are all indexed by address, not by a hash: they so keep the program's
// own locality, never need resizing, and are resident only where the heap is.
#pragma once

#include "agent/probe/system.h"

enum {
    BLOCKS_FILTER_SHIFT = 13,
    BLOCKS_FILTER_BITS = 24,
    BLOCKS_FILTER_SIZE = 1 << BLOCKS_FILTER_BITS
};

struct sample {
    struct row *row; // NULL for none
    uint64_t block_bytes;
};

/// How many sampled blocks start in each 8 KiB of every 128 GiB. A count that reaches 255 stays.
extern __attribute__((visibility("hidden"))) uint8_t blocks_filter[BLOCKS_FILTER_SIZE];

static inline uint8_t *blocks_filter_entry(uintptr_t address)
{
    return &blocks_filter[ARCH_ADDRESS_BITS(address, BLOCKS_FILTER_SHIFT, BLOCKS_FILTER_BITS)];
}

/// All that most frees cost. Any thread.
static inline bool blocks_may_hold(const void *block)
{
    return LH_UNLIKELY(*blocks_filter_entry((uintptr_t)block));
}

/// Whether samples at this mean lie too close together for the table that covers most heap.
static inline bool blocks_are_dense(uint32_t sample_bytes)
{
    return sample_bytes && sample_bytes < 32 * LH_KIB;
}

void blocks_start(void);

/// True only if the block is certainly not held. Any thread; it writes nothing.
bool blocks_surely_lack(uintptr_t address);

/// For a free that cannot get the lock. Any thread. From now on the block is held under the
/// address that this returns, which is 0 if it was not held.
uintptr_t blocks_mark_freed(uintptr_t address);

/// Reads every table from end to end. `visit` may remove the block that it is given.
void blocks_for_each_marked(void (*visit)(uintptr_t marked));

/// The address must not be held. False if there is no memory.
bool blocks_add(uintptr_t address, struct sample sample, uint32_t sample_bytes);

struct sample blocks_remove(uintptr_t address);

/// A held address from `start` up to `end`, which lie in one page of the filter; 0 if there is
/// none.
uintptr_t blocks_find_between(uintptr_t start, uintptr_t end);
