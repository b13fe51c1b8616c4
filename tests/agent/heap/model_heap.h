// A made-up process, as a core would show it: glibc's main arena and one more, a thread's cache, a
// mapped chunk, and a probe with one sample.
#pragma once

#include "agent/core/core.h"

enum model_part {
    MODEL_BREAK,
    MODEL_OTHER_HEAP,
    MODEL_MAPPED,
    MODEL_LIBC,
    MODEL_PROBE,
    MODEL_LEDGER,
    MODEL_THREAD,
    MODEL_STACK,
    MODEL_PARTS
};

enum {
    MODEL_PART_BYTES = 16384,
    MODEL_PART_WORDS = MODEL_PART_BYTES / 8,
    MODEL_LIVE_BLOCKS = 6, // the cache, one that libc holds, its child, and the three that are lost
    MODEL_LOST_BLOCKS = 3, // one in each heap, and the mapped chunk
};

enum model_glibc { MODEL_GLIBC_2_28, MODEL_GLIBC_2_36, MODEL_GLIBC_2_43, MODEL_GLIBCS };

struct model_heap {
    uint64_t words[MODEL_PARTS][MODEL_PART_WORDS];
    struct core_region regions[MODEL_PARTS];
    struct core_piece pieces[MODEL_PARTS];
    struct core_module modules[2];
    struct core_thread thread;
    struct core core;
    uint64_t mapped_bytes_at, cached_block, second_chunk; // addresses, for tests to spoil
};

/// It must not move afterwards.
void model_heap_init(struct model_heap *model, enum model_glibc glibc);

uint64_t model_address(enum model_part part);

/// The address must be in some part.
uint64_t *model_word(struct model_heap *model, uint64_t address);
