// What one look at a process gave. It borrows all that it points to.
#pragma once

#include "proto/pb.h"
#include "proto/snapshot.h"

struct observation {
    Lh__ProcessReport process;
    const struct lh_snapshot *snapshot; // NULL if its ledger could not be read
    const Lh__CounterReport *counters;  // NULL once it has ended
};
