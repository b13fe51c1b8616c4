// What the writer and the reader of deltas must agree on. Private to the codec; the format is
// explained in delta.proto.
#pragma once

#include "proto/delta.pb-c.h"
#include "proto/snapshot.h"

enum {
    LH_CELL_REST,
    LH_CELL_INHERITED,
    LH_CELL_FIRST_COHORT,
    LH_CELL_COUNT = LH_CELL_FIRST_COHORT + LH_MAX_COHORTS,
};

enum { LH_CLASSES_PER_KIND = 8 };

/// A sum that wraps round. A reader adds what it is sent, and checks the result afterwards.
static inline int64_t lh_wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/// The change expected in a row's `total` when its `samples` change. Each sample is expected to
/// weigh the mean so far, or `first_weight` if there are none.
static inline uint64_t lh_delta_expected(int64_t total, int64_t samples, int64_t first_weight,
                                         int64_t sample_change)
{
    uint64_t weight = (uint64_t)first_weight;
    // Many processors divide 32 bits several times as fast as 64.
    if (LH_UNLIKELY((uint64_t)(total | samples) > UINT32_MAX) && samples)
        weight = (uint64_t)total / (uint64_t)samples;
    else if (samples)
        weight = (uint32_t)total / (uint32_t)samples;
    return weight * (uint64_t)sample_change;
}

/// How many of a base's cohorts make one of the new width.
static inline int64_t lh_fold_factor(int64_t base_cohort_seconds, int64_t cohort_seconds)
{
    return base_cohort_seconds ? cohort_seconds / base_cohort_seconds : 1;
}

/// Adds up each `factor` cohorts in place, and gives how many are left.
uint8_t lh_cohorts_fold(struct lh_cohort *cohorts, uint8_t count, int64_t factor);

/// The sums of a snapshot's rows, wide enough for any rows that pass lh_row_check.
struct lh_tally {
    __int128 live_bytes[LH_KIND_COUNT];
    __int128 live_count, samples, freed_samples;
    __int128 cell_bytes, cell_samples; // inherited and in cohorts
};

/// `sign` is 1 to add the row and -1 to take it away.
void lh_tally_row(struct lh_tally *tally, const struct lh_row *row, int sign);

LH_MUST_USE struct lh_error *lh_tally_check(const struct lh_tally *tally);
LH_MUST_USE struct lh_error *lh_row_check(const struct lh_row *row, int64_t cohort_seconds);

/// Checks all of a snapshot but what its rows hold.
LH_MUST_USE struct lh_error *lh_snapshot_check_heading(const struct lh_snapshot *snapshot);

/// Whether `snapshot` can be written against `base`. It looks at no rows.
LH_MUST_USE struct lh_error *lh_snapshot_check_follows(const struct lh_snapshot *base,
                                                       const struct lh_snapshot *snapshot);
