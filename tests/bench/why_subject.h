// What why_subject allocates.
#pragma once

enum {
    BLOCK_BYTES = 40,
    CHUNK_BYTES = 48,  // that glibc takes for each
    LOST_DIVISOR = 10, // of the blocks of a tree, one in so many is lost
};
