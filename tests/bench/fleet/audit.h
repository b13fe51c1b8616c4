// Compares what a simulated fleet sent with what its server stored.
#pragma once

#include "tests/bench/fleet/load.h"

/// After load_stop. Every node must have each of its snapshots once. For up to 100 nodes, spread
/// over the fleet, so must every row, process and counter match. Gives the number of snapshots.
int64_t audit_store(struct fleet_load *load);
