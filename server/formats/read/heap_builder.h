// Adds up another tool's records into one snapshot. Its memory follows the distinct stacks.
#pragma once

#include "server/formats/format.h"

/// Set `reading` and `kind`, and zero the rest.
struct heap_builder {
    struct reading *reading;
    Lh__Kind kind;
    struct lh_map numbers; // from 1, by the hash of a stack's id and a size class
    LH_VECTOR(struct heap_sum) sums;
};

void heap_builder_deinit(struct heap_builder *heap);

/// Live blocks of one stack, already un-sampled. Fractions are summed before they are rounded.
struct heap_record {
    uint64_t stack; // from fleet_builder_add_stack
    double bytes;
    double count;    // 0 where the file does not say
    int64_t samples; // likewise
};

/// Its size class is that of its mean block. Refuses what is negative or beyond LH_MAX_QUANTITY.
LH_MUST_USE struct lh_error *heap_builder_add(struct heap_builder *heap, struct heap_record record);

/// What a file says of its snapshot. The hints, and then the file's own date, fill in what is 0.
struct heap_origin {
    const char *service, *node;
    int64_t pid, time_unix_ms;
    int64_t sample_bytes; // 1 if every block is counted
    int64_t earlier_ms;   // how long before that time it was taken: the old side of a comparison
    int64_t sequence;     // its number among the process's dumps, from 1
    bool final;           // taken at the exit
};

/// Adds the snapshot to the fleet, and leaves the builder empty.
LH_MUST_USE struct lh_error *heap_builder_finish(struct heap_builder *heap,
                                                 struct heap_origin origin);
