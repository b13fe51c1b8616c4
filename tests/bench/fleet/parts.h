// The parts of the fleet benchmark, as cmocka tests. docs/performance.md has their methods.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// The sizes that the command line chose, or else those of the targets.
extern struct fleet_sizes {
    int64_t agents, interval_ms;
    int64_t service_processes, snapshots;
} fleet_sizes;

/// Says whether a target is met, and gives 1 if it is not.
int count_miss(const char *target, bool is_met);

void delta_part(void **state);
void disk_part(void **state);
void leaks_part(void **state);
void retention_part(void **state);
void server_part(void **state);
