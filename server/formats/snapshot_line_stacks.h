// The "stacks" of a snapshot line, and what its reader and writer must agree on.
#pragma once

#include "proto/size_class.h"
#include "server/formats/fleet_builder.h"
#include "server/formats/json_fields.h"

#define MAX_COHORT_SECONDS (INT64_C(1) << 32)

enum { MAX_FRAMES = 4096 };

/// The samples behind a row that does not state them; 0 without `sample_bytes`.
int64_t estimate_samples(const struct lh_row *row, int64_t sample_bytes);

/// The class of a row that does not state one.
uint8_t implied_size_class(const struct lh_row *row);

/// Sets the rows of `snapshot`, in `scratch`, and widens its cohorts if there are too many.
LH_MUST_USE struct lh_error *snapshot_line_read_stacks(struct lh_arena *scratch,
                                                       struct fleet_builder *builder,
                                                       const json_t *stacks,
                                                       struct lh_snapshot *snapshot);
