// The buffers of glibc's open streams. They are seldom filled, so they keep the pointers of blocks
// that were there before, and every program has some that libc's data holds.
#pragma once

#include "agent/core/core.h"
#include "agent/heap/blocks.h"
#include "base/map.h"

/// Gains the index of each such block as a key.
LH_MUST_USE struct lh_error *stdio_buffers_find(const struct core *core,
                                                const struct block_finder *finder,
                                                struct lh_map *buffers);
