// The chunks that glibc keeps in fast bins and in threads' caches, which are free but look used.
#pragma once

#include "agent/heap/blocks.h"
#include "agent/heap/glibc_arenas.h"

/// `blocks` is sorted, and stays so.
void glibc_caches_take_out(const struct core *core, const struct glibc_arenas *arenas,
                           block_list *blocks);
