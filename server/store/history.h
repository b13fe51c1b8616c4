// Reads a process's snapshots back, as many as a query needs and no more.
#pragma once

#include "server/store/snapshots.h"

struct history_plan {
    struct time_range range;
    /// 0 is all and 1 is the last. More are spread evenly from the first to the last; a snapshot
    /// taken after a clean exit is then an extra.
    int64_t most_snapshots;
    /// Spread them over the latest unbroken stretch of sampling; the very last is then an extra.
    bool sampled_only;
    /// Unless it is 0, the two on either side of this age take the place of the spread.
    int64_t near_age_ms;
    /// Each snapshot gets one row, of no stack, for each kind and size class.
    bool totals_only;
};

/// The history borrows the process's texts, and has no snapshot if none is in the range. Its rows
/// are packed. A damaged segment is passed over and counted in `*unreadable`.
LH_MUST_USE struct lh_error *history_read(struct transaction *tx,
                                          const struct stored_process *process,
                                          const struct history_plan *plan, struct lh_arena *arena,
                                          struct lh_history *history, int64_t *unreadable);

/// The same into `fleet`, unless the process has no snapshot in the range.
LH_MUST_USE struct lh_error *history_load(struct transaction *tx,
                                          const struct stored_process *process,
                                          const struct history_plan *plan, struct lh_fleet *fleet,
                                          int64_t *unreadable);

/// Adds the process with just this snapshot.
LH_MUST_USE struct lh_error *history_load_one(struct transaction *tx,
                                              const struct snapshot_place *place,
                                              struct lh_fleet *fleet);

/// The process with no snapshots or counters yet, as of a time. It borrows the texts.
struct lh_history history_begin(const struct stored_process *process, int64_t until_unix_ms);

/// Adds the last counters of the nodes that the fleet's processes run on.
LH_MUST_USE struct lh_error *history_load_nodes(struct transaction *tx, struct time_range range,
                                                struct lh_fleet *fleet);
