// Reads the histories of many processes into a fleet, on two threads if asked, within a budget of
// memory.
#pragma once

#include <stdatomic.h>

#include "server/store/history.h"

struct reading_plan {
    const struct stored_process *processes; // those of a service are together
    size_t count;
    struct history_plan histories;
    /// Only every `stride`-th process of a service has more than its last snapshot.
    size_t stride;
    /// The first snapshot read gets the sum of all rows, and the others have none. For last
    /// snapshots only. Any number of processes then fit.
    bool adds_up;
    /// Reading stops here. Running processes come first, and among the like any is as likely to.
    size_t most_bytes;
    bool uses_two_threads;
    const atomic_bool *is_cancelled;
};

struct reading_outcome {
    int64_t unreadable; // snapshots
    size_t left_out;    // processes that did not fit
};

/// Adds to `fleet` in the plan's order, and to `outcome`. A second thread has its own transaction.
LH_MUST_USE struct lh_error *read_histories(struct transaction *tx, const struct reading_plan *plan,
                                            struct lh_fleet *fleet,
                                            struct reading_outcome *outcome);
