// One trigger against one process: how far it is from the threshold, and how soon to look again.
// Pure.
#pragma once

#include "proto/trigger.h"

enum {
    TRIPWIRE_SHORTEST_WAIT_MS = 250,
    TRIPWIRE_LONGEST_WAIT_MS = 4 * LH_SECOND_MS,
    TRIPWIRE_SLICES = 8, // of a jump's time
};

/// Zeroed but for its first two fields, it has seen nothing.
struct tripwire {
    uint64_t trigger_id;
    const Lh__Trigger *trigger;
    int64_t threshold_bytes; // 0 if unknown
    int64_t measure_bytes;   // the size, or for a jump the rise
    bool is_spent;           // it has fired, and has not fallen back since
    struct {
        int64_t boot_ms, bytes;
    } lows[TRIPWIRE_SLICES + 1]; // a ring, with the lowest point of each slice
};

void tripwire_note(struct tripwire *wire, int64_t private_bytes, int64_t limit_bytes,
                   int64_t now_boot_ms);

/// Whether it is over the threshold, and has yet to fire for that.
bool tripwire_is_tripped(const struct tripwire *wire);

/// How much the process may have grown unread before that could matter.
int64_t tripwire_slack_bytes(const struct tripwire *wire);

/// For a process that grows by this much in a second; `is_idle` if it has not run since last time.
int64_t tripwire_wait_ms(const struct tripwire *wire, int64_t bytes_per_second, bool is_idle);
