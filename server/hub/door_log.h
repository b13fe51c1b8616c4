// Keeps a fleet that connects or leaves all at once from flooding the log: of each ten seconds, the
// first nodes get a line each, and the rest one line between them. Loop thread only.
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "base/log.h"

enum { DOOR_LOG_LINES = 50, DOOR_LOG_PERIOD_MS = 10000 };

struct door_log {
    uv_timer_t period;
    size_t lines, unnamed_arrivals, unnamed_departures;
};

void door_log_init(struct door_log *log, uv_loop_t *loop);
void door_log_close(struct door_log *log);

/// Counts a node, and gives the level for its own line.
enum lh_log_level door_log_count(struct door_log *log, bool is_arrival);
