// What the store keeps for the retention job, and its planner decides by.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// Each counts back from now, and none is shorter than the one before.
struct retention_policy {
    int64_t all_ms, hourly_ms, daily_ms;
};

/// No cut of history frees a binary that is in use, so binaries count for at most half of a cap.
static inline int64_t retention_uncounted_bytes(int64_t binary_bytes, int64_t max_bytes)
{
    return binary_bytes > max_bytes / 2 ? binary_bytes - max_bytes / 2 : 0;
}

/// Of a process.
struct life {
    int64_t started_unix_ms, ended_unix_ms;
    bool has_ended, end_is_presumed;
    bool has_snapshots, was_killed, is_imported;
};
