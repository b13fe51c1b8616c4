// The work that ingest puts off: posting and filing a node's bundles of counters. A fleet that is
// minutes old has little of it, so some of its nodes are first made to report for hours.
#pragma once

#include "tests/bench/fleet/load.h"

struct filing {
    int64_t reports, samples; // that were filed
    double cpu_seconds;       // with the commits and checkpoints
};

/// How many samples of processes have been filed so far.
int64_t filing_count(const struct fleet_load *load);

/// In the store of a fleet that has stopped. Each of the rounds takes other nodes.
struct filing filing_measure(struct fleet_load *load, size_t round, size_t rounds);
