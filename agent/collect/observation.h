// What one look at a process gave. It borrows all that it points to.
#pragma once

#include "agent/collect/compact_snapshot.h"
#include "proto/pb.h"

struct observation {
    Lh__ProcessReport process;
    const struct compact_snapshot *snapshot; // NULL if it has no ledger that can be read
    const Lh__CounterReport *counters;       // NULL once it has ended
};

/// Takes a sample of the node's own counters.
typedef struct lh_error *node_observed_fn(void *owner, const Lh__CounterReport *counters);

/// After an error for a snapshot it is called again with none, and the error as the reason why.
typedef struct lh_error *observed_fn(void *owner, const struct observation *observation);
