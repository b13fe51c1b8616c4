// What one process holds at one moment: a row for each (stack, kind, size class).
// Bytes and counts are estimates of the whole heap; `samples` say how much evidence is behind them.
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "proto/snapshot.pb-c.h"

enum {
    LH_MAX_COHORTS = 32,
    LH_MAX_ROWS = 1 << 18,
    LH_KIND_COUNT = LH__KIND__MANAGED + 1,
};

/// No figure of a row, and no snapshot's total, may pass this (1 PiB), so a fleet's sums fit.
#define LH_MAX_QUANTITY (INT64_C(1) << 50)

/// The blocks born in one slice of time that are still live.
struct lh_cohort {
    int64_t bytes;
    int64_t samples;
};

struct lh_row {
    uint64_t stack;
    uint8_t kind;       // Lh__Kind
    uint8_t size_class; // see size_class.h
    uint8_t cohort_count;
    int64_t live_bytes;
    int64_t live_count;    // 0 where a file does not say
    int64_t samples;       // likewise
    int64_t freed_samples; // since the probe began to observe
    /// The part of the totals that a fork brought along. It is in no cohort, and is never evidence.
    struct lh_cohort inherited;
    /// [i] was born in the i-th `cohort_seconds` of observation. The last is never empty.
    const struct lh_cohort *cohorts;
};

struct lh_snapshot {
    int64_t time_unix_ms;
    /// Since the probe began to observe. It rises strictly, so it names a process's snapshot.
    int64_t age_ms;
    int64_t sample_bytes;   // the mean gap between samples; 1 is exact, 0 is off or unknown
    int64_t cohort_seconds; // a power of two from a probe; 0 where there are no cohorts
    int64_t lost_samples;
    int64_t resumed_age_ms; // when sampling last came back on; 0 if it was never off
    bool paused;            // sampling is off
    bool attached;          // the probe came after the start, and never saw the blocks from before
    bool final;             // taken after a clean exit, which frees what was leaking
    /// In the order of lh_row_compare, with no two equal. A row that holds nothing is left out.
    const struct lh_row *rows;
    size_t row_count;
    /// The server loads snapshots with these in place of `rows`. A cursor reads both; see rows.h.
    const struct lh_packed_row *packed_rows;
    const uint64_t *packed_cells;
};

/// By stack, then kind, then size class.
int lh_row_compare(const struct lh_row *a, const struct lh_row *b);

/// Drops trailing empty cohorts.
void lh_row_trim_cohorts(struct lh_row *row);

/// Puts rows in the order and form that a snapshot needs: sorts them, adds up those that compare
/// equal, and drops empty rows and trailing empty cohorts. Updates `count`.
LH_MUST_USE struct lh_error *lh_rows_normalize(struct lh_arena *arena, struct lh_row *rows,
                                               size_t *count);

int64_t lh_snapshot_live_bytes(const struct lh_snapshot *snapshot, Lh__Kind kind);

/// Points each row at a copy of its cohorts.
LH_MUST_USE struct lh_error *lh_rows_copy_cohorts(struct lh_arena *arena, struct lh_row *rows,
                                                  size_t count);

/// A deep copy, with plain rows.
LH_MUST_USE struct lh_error *lh_snapshot_copy(struct lh_arena *arena,
                                              const struct lh_snapshot *snapshot,
                                              struct lh_snapshot *copy);
