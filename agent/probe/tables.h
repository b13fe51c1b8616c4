// Where the probe's private memory has its live blocks, for whoever reads a copy of the process.
// The ledger's header points here, and its version covers this layout. Addresses are the process's.
#pragma once

#include <stdint.h>

enum { TABLES_BUCKET_ARRAYS = 2, TABLES_MOST_AREAS = 8, TABLES_MOST_ALLOCATORS = 4 };

struct tables_area {
    uint64_t start, bytes;
};

/// Each bucket begins a list of these. An odd address is that of a block that has been freed.
struct tables_block {
    uint64_t address, next, row, block_bytes;
};

/// A mapping that the program or its allocator made. Only one that is open and the program's has a
/// row.
struct tables_range {
    uint64_t start, end, row;
    uint64_t flags; // TABLES_RANGE_IS_ALLOCATORS, and bits that are the probe's own
    uint64_t next;
};

enum { TABLES_RANGE_IS_ALLOCATORS = 1 };

/// How each chunk of the probe's small records begins.
struct tables_chunk {
    uint64_t bytes, previous;
};

struct probe_tables {
    struct tables_area buckets[TABLES_BUCKET_ARRAYS];
    uint64_t first_range_at; // the address of the list's head

    // With the probe's own data, these are all its private memory.
    uint64_t last_chunk;
    struct tables_area areas[TABLES_MOST_AREAS];

    // Where a row has these two uint32_t: its offset in the ledger, and the mean that it was
    // sampled at.
    uint32_t row_place_offset, row_mean_offset;
    /// From a thread's pointer to a byte that is set while it resizes a block, which is then in no
    /// list. It is cleared when the thread next records one.
    int64_t is_moving_offset;

    uint64_t malloc_address;                     // of the one that the program's calls end in
    uint32_t is_malloc_unseen;                   // they do not pass through the probe
    uint32_t has_skipped;                        // it has not always been in exact mode
    uint32_t has_lost;                           // in this process or before a fork
    uint64_t allocators[TABLES_MOST_ALLOCATORS]; // an address in the code of each
    uint64_t break_at;                           // the address of libc's __curbrk
};

/// For the probe alone.
extern __attribute__((visibility("hidden"))) struct probe_tables probe_tables;
