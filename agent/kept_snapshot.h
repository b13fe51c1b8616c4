// A snapshot between intervals: nearly as small as its keyframe, and far quicker to make and to
// read, since it never leaves the agent and so needs no checks. Pure.
#pragma once

#include "proto/snapshot.h"

/// Zeroed, it is empty.
struct kept_snapshot {
    struct lh_snapshot heading; // with the number of rows, but not the rows
    size_t cohort_count;        // of all rows
    uint8_t *rows;
};

void kept_snapshot_deinit(struct kept_snapshot *kept);

/// After a failure it is as it was.
LH_MUST_USE struct lh_error *kept_snapshot_set(struct kept_snapshot *kept,
                                               const struct lh_snapshot *snapshot);

LH_MUST_USE struct lh_error *kept_snapshot_get(const struct kept_snapshot *kept,
                                               struct lh_arena *arena,
                                               struct lh_snapshot *snapshot);
