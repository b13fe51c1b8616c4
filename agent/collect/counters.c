#include "agent/collect/counters.h"

#include <stdlib.h>

#include "agent/collect/procfs.h"

enum {
    LEAST_CHANGE_BYTES = 512 * LH_KIB,
    LEAST_CHANGE_DIVISOR = 256,
    SMALL_BYTES = 16 * LH_MIB,
    LEVEL_INTERVALS = 15,
    SMALL_LEVEL_INTERVALS = 60,
};

const Lh__CounterReport *counters_read(pid_t pid, uint64_t key, int64_t time_unix_ms,
                                       struct lh_arena *arena)
{
    struct proc_status status;
    Lh__CounterReport *counters = lh_pb_new(arena, &lh__counter_report__descriptor);
    if (!counters || !proc_try_status(pid, &status) || !status.has_memory)
        return NULL;
    counters->process = key;
    counters->time_unix_ms = time_unix_ms;
    counters->private_bytes = status.private_bytes;
    counters->resident_bytes = status.resident_bytes;
    counters->virtual_bytes = status.virtual_bytes;
    counters->peak_bytes = status.peak_bytes;
    return counters;
}

bool counters_are_due(int64_t reported_bytes, int64_t bytes, int64_t intervals_since)
{
    return llabs(bytes - reported_bytes) >=
               LH_MAX(LEAST_CHANGE_BYTES, reported_bytes / LEAST_CHANGE_DIVISOR) ||
           intervals_since >= (bytes < SMALL_BYTES ? SMALL_LEVEL_INTERVALS : LEVEL_INTERVALS);
}
