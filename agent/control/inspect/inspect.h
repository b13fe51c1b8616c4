// One inspection, from its refusals to its result. A scan leaves this process confined for good.
#pragma once

#include "agent/control/inspection.h"

/// A `start_ticks` of 0 takes whichever process has the pid.
LH_MUST_USE struct lh_error *inspect(struct lh_arena *arena, const struct inspection_order *order,
                                     struct lh_bytes *packed_inspection);
