// What the CLI, the server and the agent agree on about who allocates a .NET type.
#pragma once

#include "base/clock.h"
#include "proto/allocations.pb-c.h"
#include "proto/pb.h"

enum {
    /// Less than a heap graph waits for its turn.
    LH_LONGEST_RECORDING_MS = 10 * LH_SECOND_MS,
    LH_ALLOCATIONS_MOST_TYPES = 200,
    LH_ALLOCATIONS_MOST_METHODS = 5, // of one type
    LH_ALLOCATIONS_MOST_FRAMES = 24,
    LH_ALLOCATIONS_MOST_NAME_BYTES = 400,
};

/// NULL if it has none, or is NULL itself.
Lh__TypeAllocations *lh_allocations_find(const Lh__Allocations *all, const char *type);

/// The type of a managed finding, and otherwise NULL.
const char *lh_finding_type(const Lh__Finding *finding);

/// NULL if the frame to blame has no name.
const char *lh_allocator_method(const Lh__Allocator *allocator);

/// Puts the heaviest first, and keeps so many types, each with its heaviest methods.
void lh_allocations_rank(Lh__Allocations *all, size_t most_types);

/// Those of the findings' types, in their order, or NULL for lack of memory. It borrows from `all`.
Lh__Allocations *lh_allocations_of(struct lh_arena *arena, const Lh__Allocations *all,
                                   Lh__Finding *const *findings, size_t count);
