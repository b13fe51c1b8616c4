// From ticks to the methods that allocate each type. Pure.
#pragma once

#include "agent/managed/ticks.h"
#include "proto/allocations.h"

/// Fills in `types`, within the limits of proto/allocations.h. It borrows the names in `ticks`.
LH_MUST_USE struct lh_error *allocators_list(struct lh_arena *arena, const struct ticks *ticks,
                                             Lh__Allocations *allocations);
