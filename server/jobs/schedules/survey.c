#include "server/jobs/schedules/survey.h"

#include "base/hash.h"
#include "base/text.h"

enum { MOST_MISSING_NODES = 1000, MOST_VERSIONS = 10 };

enum attendance { ANSWERED = 1, HAS_PROCESS = 2, OWES_SNAPSHOT = 4 };

static uint64_t key_of(const char *node, int64_t pid)
{
    return lh_hash_add(lh_hash_text(0, node), (uint64_t)pid);
}

const Lh__ReportedService *survey_find_service(const Lh__ScheduleReport *report, const char *name)
{
    for (size_t i = 0; report && i < report->n_services; i++)
        if (lh_text_equal(report->services[i]->service, name))
            return report->services[i];
    return NULL;
}

static struct lh_error *add_service(struct lh_arena *arena, const Lh__ScheduleReport *previous,
                                    char *name, Lh__ScheduleReport *report)
{
    Lh__ReportedService *service = lh_pb_new(arena, &lh__reported_service__descriptor);
    LH_TRY_ALLOC(service && LH_PB_ADD(arena, report, services, service));
    service->service = name;
    service->has_processes_started = service->has_processes_ended = previous != NULL;
    const Lh__ReportedService *before = survey_find_service(previous, name);
    if (!before)
        return NULL;
    LH_PB_SET(service, previous_processes, before->processes);
    service->has_previous_live_bytes = before->has_live_bytes;
    service->previous_live_bytes = before->live_bytes;
    service->has_previous_managed_bytes = before->has_managed_bytes;
    service->previous_managed_bytes = before->managed_bytes;
    service->previous_versions = before->versions;
    service->n_previous_versions = before->n_versions;
    return NULL;
}

static int64_t add_bytes(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static void count_types(const Lh__SnapshotInfo *snapshot, Lh__ReportedService *service)
{
    LH_PB_SET(service, managed_bytes, add_bytes(service->managed_bytes, snapshot->live_bytes));
    if (!service->has_managed_time_unix_ms ||
        snapshot->time_unix_ms < service->managed_time_unix_ms)
        LH_PB_SET(service, managed_time_unix_ms, snapshot->time_unix_ms);
}

static struct lh_error *count_snapshot(struct lh_arena *arena, const Lh__SnapshotInfo *snapshot,
                                       char *version, Lh__ReportedService *service)
{
    service->processes++;
    LH_PB_SET(service, live_bytes, add_bytes(service->live_bytes, snapshot->live_bytes));
    if (!service->has_snapshot_time_unix_ms ||
        snapshot->time_unix_ms < service->snapshot_time_unix_ms)
        LH_PB_SET(service, snapshot_time_unix_ms, snapshot->time_unix_ms);
    bool is_known = !version || service->n_versions == MOST_VERSIONS;
    for (size_t i = 0; i < service->n_versions; i++)
        is_known |= lh_text_equal(service->versions[i], version);
    LH_TRY_ALLOC(is_known || LH_PB_ADD(arena, service, versions, version));
    return NULL;
}

static bool is_sampled(const Lh__Process *process)
{
    return process->mode != LH__MODE__OFF && process->coverage != LH__COVERAGE__NONE;
}

/// `snapshot` is NULL if it gave none.
static struct lh_error *add_running(struct lh_arena *arena, struct survey *survey,
                                    const struct stored_process *process,
                                    const Lh__SnapshotInfo *snapshot, Lh__ReportedService *service)
{
    const Lh__Process *shown = &process->shown;
    struct witness witness = {shown->service, shown->node, shown->version,
                              .is_of_types = process->is_of_types};
    if (snapshot && is_sampled(shown)) {
        witness.is_seen = shown->gap == LH__GAP__NO_GAP || shown->gap == LH__GAP__LATE_START;
        witness.watched_ms = snapshot->time_unix_ms - process->observed_since_unix_ms;
        if (process->is_of_types)
            count_types(snapshot, service);
        else
            LH_TRY(count_snapshot(arena, snapshot, shown->version, service));
    }
    LH_TRY_ALLOC(LH_PUSH(arena, &survey->witnesses, witness));
    return NULL;
}

static struct lh_error *mark(struct lh_map *attendance, const char *node, enum attendance how)
{
    struct lh_map_entry *entry = lh_map_insert(attendance, lh_hash_text(0, node));
    LH_TRY_ALLOC(entry);
    entry->number |= how;
    return NULL;
}

static struct lh_error *add_missing(struct lh_arena *arena, const struct survey *survey,
                                    const struct lh_map *attendance, Lh__ScheduleReport *report)
{
    const Lh__Selection *select = report->select;
    bool concerns_all = !select->service && !select->version && !select->has_pid;
    report->has_missing_nodes_total = true;
    for (size_t i = 0; i < survey->nodes->n_nodes; i++) {
        const Lh__Node *node = survey->nodes->nodes[i];
        const struct lh_map_entry *entry = lh_map_find(attendance, lh_hash_text(0, node->node));
        uint64_t how = entry ? entry->number : 0;
        bool is_missing = node->connected ? how & OWES_SNAPSHOT : concerns_all || how & HAS_PROCESS;
        if (how & ANSWERED || !is_missing || node->imported ||
            report->missing_nodes_total++ >= MOST_MISSING_NODES)
            continue;
        Lh__MissingNode *missing = lh_pb_new(arena, &lh__missing_node__descriptor);
        LH_TRY_ALLOC(missing && LH_PB_ADD(arena, report, missing_nodes, missing));
        missing->node = node->node;
        missing->reason = node->connected ? "gave no snapshot" : "offline";
        missing->has_last_seen_unix_ms = node->has_last_seen_unix_ms;
        missing->last_seen_unix_ms = node->last_seen_unix_ms;
    }
    return NULL;
}

struct lh_error *survey_take(struct lh_arena *arena, struct survey *survey,
                             Lh__ScheduleReport *report)
{
    LH_AUTO(lh_map_deinit) struct lh_map snapshots = {0};
    LH_AUTO(lh_map_deinit) struct lh_map attendance = {0};
    for (size_t i = 0; i < survey->snapshots->n_snapshots; i++) {
        Lh__SnapshotInfo *snapshot = survey->snapshots->snapshots[i];
        LH_TRY_ALLOC(snapshot->final ||
                     lh_map_put(&snapshots, key_of(snapshot->node, snapshot->pid), snapshot));
        LH_TRY(mark(&attendance, snapshot->node, ANSWERED));
    }
    LH_AUTO(lh_map_deinit) struct lh_map types = {0};
    for (size_t i = 0; survey->types && i < survey->types->n_snapshots; i++) {
        Lh__SnapshotInfo *snapshot = survey->types->snapshots[i];
        LH_TRY_ALLOC(lh_map_put(&types, key_of(snapshot->node, snapshot->pid), snapshot));
    }
    for (size_t i = 0; i < survey->processes.count; i++) {
        const struct stored_process *process = &survey->processes.items[i];
        const Lh__Process *shown = &process->shown;
        if (!i || !lh_text_equal(shown->service, process[-1].shown.service))
            LH_TRY(add_service(arena, survey->previous, shown->service, report));
        Lh__ReportedService *service = report->services[report->n_services - 1];
        if (process->is_of_types) {
            if (!shown->has_ended_unix_ms)
                LH_TRY(add_running(arena, survey, process,
                                   lh_map_get(&types, key_of(shown->node, shown->pid)), service));
            continue;
        }
        service->processes_started +=
            survey->previous && shown->started_unix_ms > survey->previous->time_unix_ms;
        service->processes_ended += shown->has_ended_unix_ms;
        if (shown->imported)
            continue;
        LH_TRY(mark(&attendance, shown->node, HAS_PROCESS));
        if (shown->has_ended_unix_ms)
            continue;
        if (is_sampled(shown))
            LH_TRY(mark(&attendance, shown->node, OWES_SNAPSHOT));
        LH_TRY(add_running(arena, survey, process,
                           lh_map_get(&snapshots, key_of(shown->node, shown->pid)), service));
    }
    return add_missing(arena, survey, &attendance, report);
}
