#include "server/jobs/hunts/reading.h"

#include "base/hash.h"
#include "base/map.h"
#include "proto/question.h"
#include "server/jobs/fan_out.h"
#include "server/store/nodes.h"
#include "server/store/processes.h"

enum {
    /// A larger fleet is left to its agents' own intervals.
    MOST_NODES_SAMPLED = 200,
    COUNTERS_TIMEOUT_MS = 15 * LH_SECOND_MS,
    MOST_FINDINGS = 100,
    /// Times in the store are by the nodes' clocks.
    VERDICT_SLACK_MS = LH_MINUTE_MS,
    LIVES_SLACK_MS = LH_HOUR_MS,
};

struct lh_error *read_lives(const struct job_context *context, const struct hunt *hunt,
                            hunt_lives *lives)
{
    const Lh__Hunt *shown = hunt->record->hunt;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    LH_AUTO(lh_map_deinit) struct lh_map nodes = {0};
    stored_processes found = {0};
    Lh__Selection select = LH__SELECTION__INIT;
    select.service = shown->service;
    LH_PB_SET(&select, since_unix_ms, shown->started_unix_ms - LIVES_SLACK_MS);
    FOR_TARGETS (target, hunt->record) {
        select.node = target->shown->node;
        struct lh_map_entry *entry = lh_map_insert(&nodes, lh_hash_text(0, select.node));
        LH_TRY_ALLOC(entry);
        if (!entry->number++)
            LH_TRY(store_list_processes(&tx, hunt->arena, &select, false, &found));
    }
    stored_processes_keep(&found, false);
    for (size_t i = 0; i < found.count; i++)
        LH_TRY_ALLOC(LH_PUSH(hunt->arena, lives,
                             (struct hunt_life){found.items[i].id, &found.items[i].shown}));
    return NULL;
}

/// Every node is asked, as the store may not yet know all that run the service.
static struct lh_error *sample_counters(const struct job_context *context, struct lh_arena *arena,
                                        const Lh__Selection *select)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    Lh__NodesReply nodes = LH__NODES_REPLY__INIT;
    LH_TRY(store_list_nodes(&tx, arena, select, &nodes));
    transaction_end(&tx);
    if (nodes.n_nodes > MOST_NODES_SAMPLED)
        return NULL;
    struct fan_out plan = {.roster = context->roster, .timeout_ms = COUNTERS_TIMEOUT_MS};
    for (size_t i = 0; i < nodes.n_nodes; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &plan.nodes, nodes.nodes[i]->node));
    Lh__SnapshotCommand request = snapshot_of_selection(select, true);
    return fan_out(&plan, COMMAND(SNAPSHOT, snapshot, &request), arena,
                   &(Lh__ControlReply)LH__CONTROL_REPLY__INIT);
}

static struct lh_error *list_candidates(const struct job_context *context, struct lh_arena *arena,
                                        const Lh__Selection *select, struct hunt_survey *survey)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    stored_processes running = {0};
    LH_TRY(store_list_processes(&tx, arena, select, true, &running));
    stored_processes_keep(&running, false);
    for (size_t i = 0; i < running.count; i++) {
        struct hunt_candidate candidate = {running.items[i].id, &running.items[i].shown, false};
        candidate.is_connected = roster_is_connected(context->roster, candidate.shown->node);
        LH_TRY_ALLOC(LH_PUSH(arena, &survey->candidates, candidate));
    }
    return NULL;
}

struct lh_error *read_survey(const struct job_context *context, const struct hunt *hunt,
                             struct hunt_survey *survey)
{
    Lh__Selection select = hunt_selection(hunt->record->hunt);
    if (hunt->record->hunt->state == HUNT_STATE(CHOOSING))
        LH_TRY(sample_counters(context, hunt->arena, &select));
    Lh__TriageQuery triage = LH__TRIAGE_QUERY__INIT;
    triage.select = &select;
    Lh__Answer answer;
    LH_TRY(job_ask(context, hunt->arena, LH_QUERY(TRIAGE, triage, &triage), &answer));
    survey->triage = answer.triage;
    if (!select.service && !select.has_pid)
        return NULL;
    return list_candidates(context, hunt->arena, &select, survey);
}

struct lh_error *read_verdict(const struct job_context *context, const struct hunt *hunt,
                              Lh__LeaksReply **verdict)
{
    const Lh__Hunt *shown = hunt->record->hunt;
    Lh__Selection select = hunt_selection(shown);
    LH_PB_SET(&select, since_unix_ms, shown->started_unix_ms - VERDICT_SLACK_MS);
    Lh__LeaksQuery leaks = LH__LEAKS_QUERY__INIT;
    leaks.select = &select;
    leaks.limit = MOST_FINDINGS;
    Lh__Answer answer;
    LH_TRY(job_ask(context, hunt->arena, LH_QUERY(LEAKS, leaks, &leaks), &answer));
    *verdict = answer.leaks;
    return NULL;
}
