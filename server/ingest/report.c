#include "server/ingest/report.h"

#include <inttypes.h>

#include "base/log.h"
#include "server/store/counters/sampling.h"
#include "server/store/firings.h"
#include "server/store/left_out.h"
#include "server/store/nodes.h"
#include "server/store/process_reports.h"
#include "server/store/snapshots.h"
#include "server/store/stack_use.h"
#include "server/store/stacks.h"
#include "server/store/triggers.h"

struct storing {
    struct transaction *tx;
    struct lh_arena *arena;
    const char *node;
    Lh__Ack *ack;
    int64_t used_unix_ms, vouched_unix_ms; // dates for stacks, and for a process's first snapshot
    struct lh_map restarted, missing_stacks;
    struct lh_map *known_stacks;
};

static void storing_deinit(struct storing *storing)
{
    lh_map_deinit(&storing->restarted);
    lh_map_deinit(&storing->missing_stacks);
}

static struct lh_error *ask_for_restart(struct storing *storing, uint64_t key)
{
    if (lh_map_find(&storing->restarted, key))
        return NULL;
    LH_TRY_ALLOC(lh_map_insert(&storing->restarted, key) &&
                 LH_PB_ADD(storing->arena, storing->ack, restart_processes, key));
    return NULL;
}

static struct lh_error *ask_for_missing_stacks(struct storing *storing,
                                               const struct lh_delta_summary *summary)
{
    for (size_t i = 0; i < summary->added_count; i++) {
        LH_TRY(store_expect_stacks(storing->tx, summary->added_stacks, summary->added_count, i,
                                   storing->known_stacks));
        uint64_t id = summary->added_stacks[i];
        if (lh_map_find(storing->known_stacks, id))
            continue;
        bool is_stored;
        LH_TRY(store_use_stack(storing->tx, id, storing->used_unix_ms, &is_stored));
        if (!is_stored && lh_map_find(&storing->missing_stacks, id))
            continue;
        LH_TRY_ALLOC(
            lh_map_insert(is_stored ? storing->known_stacks : &storing->missing_stacks, id));
        if (!is_stored)
            LH_TRY_ALLOC(LH_PB_ADD(storing->arena, storing->ack, missing_stacks, id));
    }
    return NULL;
}

static bool is_resent(const struct process_tail *tail, const struct lh_delta_summary *summary)
{
    return tail->has_snapshot && summary->age_ms <= tail->age_ms;
}

static struct lh_error *check_follows(const struct process_tail *tail,
                                      const struct lh_delta_summary *summary)
{
    if (!tail->id)
        return lh_error_new(LH_NOT_FOUND, "the process is unknown");
    if (summary->is_keyframe || is_resent(tail, summary))
        return NULL;
    if (!tail->has_snapshot || summary->base_age_ms != tail->age_ms ||
        (int64_t)summary->base_row_count != tail->row_count)
        return lh_error_new(LH_NOT_FOUND, "it is a delta against an unknown base");
    return NULL;
}

static struct lh_error *store_snapshot(struct storing *storing, const Lh__SnapshotReport *snapshot)
{
    struct process_tail tail;
    LH_TRY(store_find_tail(storing->tx, storing->node, snapshot->process, &tail));
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes body = lh_bytes_of_pb(snapshot->body);
    struct lh_delta_summary summary;
    struct lh_error *flaw = lh_delta_inspect(&scratch, body, &summary);
    if (!flaw)
        flaw = check_follows(&tail, &summary);
    if (flaw) {
        bool is_news = !lh_map_find(&storing->restarted, snapshot->process);
        lh_log_error(is_news ? LH_LOG_WARNING : LH_LOG_DEBUG, flaw,
                     "%s: asking for a keyframe in place of a snapshot of process %016" PRIx64,
                     storing->node, snapshot->process);
        return ask_for_restart(storing, snapshot->process);
    }
    if (!tail.has_snapshot)
        LH_TRY(store_vouch(storing->tx, tail.id, storing->vouched_unix_ms));
    if (!is_resent(&tail, &summary))
        LH_TRY(store_add_snapshot(storing->tx, &tail, &summary, body));
    return ask_for_missing_stacks(storing, &summary);
}

static struct lh_error *store_counters(struct storing *storing,
                                       const struct checked_report *checked)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    // A new process's gauge must not lag, or it would be ranked as if it had no size.
    struct reported_samples samples = {storing->node, checked->report->counters, checked->outlines,
                                       checked->report->n_counters,
                                       checked->report->n_processes ? NULL : checked->directories};
    process_keys unknown = {0};
    LH_TRY(store_add_samples(storing->tx, &scratch, &samples, &unknown));
    for (size_t i = 0; i < unknown.count; i++)
        LH_TRY(ask_for_restart(storing, unknown.items[i]));
    return NULL;
}

static struct lh_error *store_snapshots(struct storing *storing, const Lh__Report *report)
{
    for (size_t i = 0; i < report->n_snapshots; i++)
        LH_TRY(store_expect_tail(storing->tx, storing->node, report->snapshots[i]->process));
    for (size_t i = 0; i < report->n_snapshots; i++)
        LH_TRY(store_snapshot(storing, report->snapshots[i]));
    return NULL;
}

static struct lh_error *take_inventory(struct transaction *tx, const struct checked_report *checked)
{
    LH_TRY(store_take_inventory(tx, checked->node, checked->report->inventory));
    // Its processes' pages have just been read. By the next report they would be gone.
    return checked->directories ? store_prepare_samples(tx, checked->directories, checked->node)
                                : NULL;
}

struct lh_error *report_store(struct transaction *tx, struct lh_arena *arena,
                              const struct checked_report *checked, int64_t now_unix_ms,
                              Lh__Ack *ack)
{
    const Lh__Report *report = checked->report;
    const char *node = checked->node;
    LH_AUTO(lh_map_deinit) struct lh_map own_stacks = {0};
    struct lh_map *known_stacks = checked->known_stacks ? checked->known_stacks : &own_stacks;
    int64_t clock_unix_ms = checked->retention_unix_ms ? checked->retention_unix_ms : now_unix_ms;
    LH_AUTO(storing_deinit)
    struct storing storing = {.tx = tx,
                              .arena = arena,
                              .node = node,
                              .ack = ack,
                              .used_unix_ms = LH_MAX(now_unix_ms, clock_unix_ms),
                              .vouched_unix_ms = LH_MIN(now_unix_ms, clock_unix_ms),
                              .known_stacks = known_stacks};
    for (size_t i = 0; i < report->n_processes; i++)
        LH_TRY(store_put_process(tx, node, report->processes[i]));
    if (report->stacks)
        LH_TRY(store_add_stacks(tx, node, report->stacks, checked->stacks, storing.used_unix_ms,
                                known_stacks));
    LH_TRY(store_snapshots(&storing, report));
    LH_TRY(store_counters(&storing, checked));
    if (report->inventory)
        LH_TRY(take_inventory(tx, checked));
    for (size_t i = 0; i < report->n_left_out; i++)
        LH_TRY(store_put_left_out(tx, node, report->left_out[i], now_unix_ms));
    if (report->triggers)
        LH_TRY(store_put_holding(tx, node, report->triggers));
    for (size_t i = 0; i < report->n_firings; i++) {
        LH_TRY(store_add_firing(tx, node, report->firings[i], now_unix_ms));
        LH_TRY_ALLOC(LH_PB_ADD(arena, ack, firings, report->firings[i]->key));
    }
    return store_hear_node(tx, node, report, now_unix_ms);
}
