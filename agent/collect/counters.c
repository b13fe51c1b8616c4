#include "agent/collect/counters.h"

#include <stdlib.h>

#include "agent/collect/procfs.h"
#include "proto/sample.h"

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
    struct lh_sample sample = {0};
    lh_sample_add(&sample, LH_COUNTER_PRIVATE, status.private_bytes);
    lh_sample_add(&sample, LH_COUNTER_RESIDENT, status.resident_bytes);
    lh_sample_add(&sample, LH_COUNTER_VIRTUAL, status.virtual_bytes);
    lh_sample_add(&sample, LH_COUNTER_PEAK, status.peak_bytes);
    struct lh_bytes body = {0};
    lh_error_free(lh_sample_pack(arena, &sample, &body));
    LH_PB_SET(counters, process, key);
    counters->time_unix_ms = time_unix_ms;
    counters->body = lh_pb_of_bytes(body);
    return counters;
}

bool counters_are_due(int64_t reported_bytes, int64_t bytes, int64_t intervals_since)
{
    return llabs(bytes - reported_bytes) >=
               LH_MAX(LEAST_CHANGE_BYTES, reported_bytes / LEAST_CHANGE_DIVISOR) ||
           intervals_since >= (bytes < SMALL_BYTES ? SMALL_LEVEL_INTERVALS : LEVEL_INTERVALS);
}
