// The chunks that glibc keeps in fast bins and in threads' caches, which are free but look used.
#pragma once

#include "agent/heap/blocks.h"
#include "agent/heap/glibc_arenas.h"

/// `blocks` is sorted, and stays so. Sets `*has_left_threads` if a cache is that of a thread which
/// ran only in the process that this one was forked from.
LH_MUST_USE struct lh_error *glibc_caches_take_out(const struct core *core,
                                                   const struct glibc_arenas *arenas,
                                                   block_list *blocks, bool *has_left_threads);
