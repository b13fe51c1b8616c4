// Lists the blocks that glibc's malloc has handed out, with their usable sizes.
#pragma once

#include "agent/heap/blocks.h"
#include "agent/heap/glibc_arenas.h"

/// Zeroed, it is empty.
struct glibc_chunks {
    block_list blocks;     // sorted
    area_set understood;   // sealed: all of it is blocks, free space or glibc's own records
    uint64_t unread_bytes; // of heaps, from where their chunks make no sense
    uint64_t unsure_bytes; // of what look like mapped chunks, but are not listed
    bool has_left_threads; // behind, when it was forked
};

void glibc_chunks_deinit(struct glibc_chunks *chunks);

/// The sealed `foreign` is known not to be malloc's.
LH_MUST_USE struct lh_error *glibc_chunks_list(const struct core *core,
                                               const struct glibc_arenas *arenas,
                                               const area_set *foreign,
                                               struct glibc_chunks *chunks);
