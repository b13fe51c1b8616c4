#include "agent/spool/trace.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/log.h"
#include "proto/delta.h"

bool ack_rejects(const Lh__Ack *ack, uint64_t process)
{
    for (size_t i = 0; i < ack->n_restart_processes; i++)
        if (ack->restart_processes[i] == process)
            return true;
    return ack->refused != NULL;
}

static struct lh_error *trace(const char *event, struct lh_bytes packed, const Lh__Ack *ack)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Envelope *envelope;
    LH_TRY(lh_pb_unpack(&arena, &lh__envelope__descriptor, packed, &envelope));
    if (envelope->body_case != LH__ENVELOPE__BODY_REPORT)
        return NULL;
    for (size_t i = 0; i < envelope->report->n_snapshots; i++) {
        const Lh__SnapshotReport *snapshot = envelope->report->snapshots[i];
        struct lh_delta_summary summary;
        LH_TRY(lh_delta_inspect(&arena, lh_bytes_of_pb(snapshot->body), &summary));
        lh_log(LH_LOG_DEBUG, "snapshot %s: process %016" PRIx64 " age %" PRId64,
               ack && ack_rejects(ack, snapshot->process) ? "rejected" : event, snapshot->process,
               summary.age_ms);
    }
    for (size_t i = 0; i < envelope->report->n_counters; i++) {
        const Lh__CounterReport *sample = envelope->report->counters[i];
        lh_log(LH_LOG_DEBUG,
               "sample %s: process %016" PRIx64 " time %" PRId64 " digest %016" PRIx64,
               ack && ack_rejects(ack, sample->process) ? "rejected" : event, sample->process,
               sample->time_unix_ms, lh_hash_bytes(0, lh_bytes_of_pb(sample->body)));
    }
    return NULL;
}

void trace_taken(uint64_t process, int64_t age_ms, struct lh_bytes keyframe)
{
    lh_log(LH_LOG_DEBUG,
           "snapshot taken: process %016" PRIx64 " age %" PRId64 " digest %016" PRIx64, process,
           age_ms, lh_hash_bytes(0, keyframe));
}

void trace_snapshots(const char *event, struct lh_bytes envelope, const Lh__Ack *ack)
{
    if (lh_log_shows(LH_LOG_DEBUG))
        lh_log_error(LH_LOG_DEBUG, trace(event, envelope, ack), "cannot list what was %s", event);
}
