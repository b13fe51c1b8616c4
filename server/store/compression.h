// Large values as they are stored: one byte that names the codec, then the bytes.
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_QUICK, // a keyframe comes out a few percent larger, and unpacks twice as fast
    COMPRESSION_USUAL,
};

/// Uses zstd only if that comes out smaller.
LH_MUST_USE struct lh_error *compression_pack(struct lh_arena *arena, struct lh_bytes plain,
                                              enum compression compression,
                                              struct lh_bytes *stored);

/// The result may borrow from `stored`.
LH_MUST_USE struct lh_error *compression_unpack(struct lh_arena *arena, struct lh_bytes stored,
                                                struct lh_bytes *plain);
