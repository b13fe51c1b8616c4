// Finds the arenas of glibc's malloc in a core by their shape, so that no symbols are needed.
#pragma once

#include "agent/core/core.h"
#include "agent/heap/areas.h"

enum {
    GLIBC_CHUNK_HEAD_BYTES = 16, // the previous chunk's size if that is free, and then its own
    GLIBC_ALIGNMENT = 16,
    GLIBC_SIZE_FLAGS = 7, // the low bits of a size
    GLIBC_FAST_BINS = 10,
};

/// Chunks that follow one another. The last is an arena's top, or a marker.
struct glibc_heap {
    uint64_t base, first_chunk, end;
    uint64_t top; // 0 unless it is its arena's newest
};

/// Zeroed, it is empty.
struct glibc_arenas {
    const struct core_module *module; // NULL if none was found
    struct span main_arena;
    uint64_t break_start;               // of the main arena's heap
    LH_VECTOR(struct glibc_heap) heaps; // in the order of their addresses, and apart
    LH_VECTOR(uint64_t) fast_bins;      // the first chunk of each that has one
    bool is_incomplete;
};

bool glibc_is_libc(const struct core_module *module);

LH_MUST_USE struct lh_error *glibc_arenas_find(struct lh_arena *arena, const struct core *core,
                                               struct glibc_arenas *arenas);

/// Whether glibc's own count of the bytes in mapped chunks is this.
bool glibc_has_mapped(const struct core *core, const struct glibc_arenas *arenas, uint64_t bytes);
