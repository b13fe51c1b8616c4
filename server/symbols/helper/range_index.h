// Finds the address ranges that hold an address. Ranges may nest and overlap.
#pragma once

#include "base/vector.h"

struct range {
    uint64_t start, end; // `end` is the first address past it
    void *owner;
    uint64_t reach; // the furthest end of this range and all before it
};

/// Zeroed, it is empty. Add to it, seal it, then search it.
typedef LH_VECTOR(struct range) range_index;

/// Ignores an empty range. False if there is no memory.
LH_MUST_USE bool range_index_add(struct lh_arena *arena, range_index *index, uint64_t start,
                                 uint64_t end, void *owner);
void range_index_seal(range_index *index);

/// Of the ranges that hold `address`, the one that starts last; NULL if there is none.
const struct range *range_index_find(const range_index *index, uint64_t address);

/// The next one further out, or NULL.
const struct range *range_index_next(const range_index *index, uint64_t address,
                                     const struct range *previous);
