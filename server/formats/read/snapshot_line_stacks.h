// Reads the "stacks" of a snapshot line.
#pragma once

#include "server/formats/fleet_builder.h"
#include "server/formats/read/json_fields.h"

#define MAX_COHORT_SECONDS (INT64_C(1) << 32)

/// Sets the rows of `snapshot`, in `scratch`, and widens its cohorts if there are too many.
LH_MUST_USE struct lh_error *snapshot_line_read_stacks(struct lh_arena *scratch,
                                                       struct fleet_builder *builder,
                                                       const json_t *stacks,
                                                       struct lh_snapshot *snapshot);
