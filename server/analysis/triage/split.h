// Where the growth of a process's private memory went.
//
// The kernel says in which kind of mapping it lies, and the probe what the program asked for. What
// the allocator gained beyond the live blocks is free space: retention if it is at the end of a
// heap or was given up lazily, and otherwise fragmentation.
#pragma once

#include "server/analysis/triage/managed.h"

enum part {
    PART_HEAP,
    PART_MMAP,
    PART_THREADS,
    PART_FRAGMENTATION,
    PART_RETENTION,
    PART_MANAGED,
    PART_UNEXPLAINED,
    PART_COUNT,
};

enum split_doubt {
    SPLIT_NO_PROBE = 1 << 0,        // `heap` may be free space
    SPLIT_TOO_FEW_SAMPLES = 1 << 1, // likewise
    SPLIT_BEGAN_LATE = 1 << 2,      // likewise
    SPLIT_FREE_SPACE_GUESSED = 1 << 3,
    SPLIT_NO_MAPPINGS = 1 << 4,    // they were not read
    SPLIT_NO_COLLECTION = 1 << 5,  // `unexplained` may be managed
    SPLIT_NATIVE_AS_HEAP = 1 << 6, // `heap` is all that is not managed
};

struct split {
    double bytes[PART_COUNT]; // none is negative, and they add up to the rise's gain
    unsigned doubts;
    double native_bytes; // the part that a managed runtime is known not to hold
};

/// `growth` is a steady rise of the process's private bytes.
struct split split_of(struct chart *chart, const struct managed_heap *managed,
                      const struct rise *growth);

/// Whole bytes that add up to `total`. Gives the cause of the largest part.
cause_t split_tell(const struct split *split, int64_t total, Lh__BytesByCause *told);
