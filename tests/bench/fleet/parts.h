// The parts of the fleet benchmark, as cmocka tests. docs/performance.md has their methods.
#pragma once

#include <stdint.h>

/// The sizes that the command line chose, or else those of the targets.
extern struct fleet_sizes {
    int64_t agents, interval_ms;
    int64_t service_processes, snapshots;
} fleet_sizes;

void delta_part(void **state);
void disk_part(void **state);
void leaks_part(void **state);
void server_part(void **state);
