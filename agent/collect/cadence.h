// When the next snapshot is due. Pure. Times fall on a grid, so that processes share their reports.
#pragma once

#include <stdint.h>

struct cadence {
    int64_t interval_ms;
    int64_t first_interval_ms; // 0 to use `interval_ms` from the start
    int64_t origin_boot_ms;    // of the grid; it differs between nodes, which spreads their load
};

/// Later than now, by at most the interval for something of this age.
int64_t cadence_next_boot_ms(const struct cadence *cadence, int64_t now_boot_ms, int64_t age_ms);
