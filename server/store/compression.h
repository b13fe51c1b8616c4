// Large values as they are stored: one byte that names the codec, then the bytes.
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/// Uses zstd if that is worth trying and comes out smaller.
LH_MUST_USE struct lh_error *compression_pack(struct lh_arena *arena, struct lh_bytes plain,
                                              bool is_worth_trying, struct lh_bytes *stored);

/// The result may borrow from `stored`.
LH_MUST_USE struct lh_error *compression_unpack(struct lh_arena *arena, struct lh_bytes stored,
                                                struct lh_bytes *plain);
