// Turns a dump as it travels, compressed with zstd, into a core file with holes for its zeros.
#pragma once

#include <stdint.h>

#include "base/error.h"

struct unpacking {
    int from, to;                         // descriptors; what `to` has is replaced
    int64_t compressed_bytes, core_bytes; // as the node gave them
    void (*progressed)(void *context, int64_t core_bytes_done);
    void *context;
};

/// LH_MALFORMED if it is damaged: it fails its checksum, has none, or is not of these sizes.
LH_MUST_USE struct lh_error *dump_unpack(const struct unpacking *unpacking);
