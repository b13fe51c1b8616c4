// A core's program headers, checked against one another and against the length of the file.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct core_load {
    uint64_t start, end;      // whole pages
    uint32_t flags;           // PF_R, PF_W and PF_X
    struct lh_bytes contents; // of its beginning; whole words
    uint64_t cut_bytes;       // that should follow them, past the end of the file
};

struct core_segments {
    LH_VECTOR(struct core_load) loads; // in the order of addresses, with no overlaps
    LH_VECTOR(struct lh_bytes) notes;
    bool is_cut;
};

/// A file that has lost any of its notes is an error: it may have lost threads with them.
LH_MUST_USE struct lh_error *core_segments_read(struct lh_arena *arena, struct lh_bytes file,
                                                struct core_segments *segments);
