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
};

/// Adds the process to `fleet`, unless it has no snapshot in the range; the fleet borrows its
/// texts. A damaged segment is passed over and counted in `*unreadable`.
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
