// Has a .NET runtime describe its heap, and reads that once it has given up its privileges.
#pragma once

#include "agent/control/inspection.h"

/// Gives a packed Inspection. Only one call is possible, unless it only plans.
LH_MUST_USE struct lh_error *inspect_managed(struct lh_arena *arena,
                                             const struct inspection_order *order,
                                             struct lh_bytes *packed_inspection);
