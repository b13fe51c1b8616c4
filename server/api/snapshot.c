#include "server/api/snapshot.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "proto/control.h"
#include "proto/why.h"
#include "server/api/no_match.h"
#include "server/jobs/calls.h"
#include "server/store/thinning.h"

enum { AGENT_TIMEOUT_MS = 60 * LH_SECOND_MS, MOST_FAILURES_NAMED = 5, NOTED_AT_ONCE = 1024 };
enum { MOST_REASON_BYTES = 1024 };

/// The nodes known to run a match. If none is, the process may only just have started, so then
/// every node of the selection is asked.
static struct lh_error *address_calls(const struct asking *asking, const Lh__Selection *select,
                                      agent_calls *calls)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes running = {0};
    if (select->has_pid || select->service || select->version)
        LH_TRY(choose_processes(
            &tx, asking->arena,
            (struct choice){.select = select, .running_only = true, .needs_agent = true},
            &running));
    LH_AUTO(lh_map_deinit) struct lh_map hosts = {0};
    for (size_t i = 0; i < running.count; i++)
        LH_TRY_ALLOC(lh_map_insert(&hosts, lh_hash_text(0, running.items[i].shown.node)));
    Lh__NodesReply nodes;
    LH_TRY(choose_nodes(asking, &tx, select, &nodes));
    for (size_t i = 0; i < nodes.n_nodes; i++) {
        const char *node = nodes.nodes[i]->node;
        if (!hosts.count || lh_map_find(&hosts, lh_hash_text(0, node)))
            LH_TRY(agent_calls_add(asking->arena, calls, node, NULL));
    }
    return NULL;
}

static struct lh_error *describe(struct transaction *tx, struct lh_arena *arena, const char *node,
                                 const Lh__SnapshotTaken *taken, Lh__Kind kind,
                                 Lh__SnapshotReply *reply)
{
    struct process_tail tail;
    struct snapshot_place place;
    LH_TRY(store_find_tail(tx, node, taken->process, &tail));
    LH_TRY(store_find_snapshot_from(tx, tail.id, taken->age_ms, &place));
    if (!place.id) {
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes, "%s: a snapshot was not stored.", node));
        return NULL;
    }
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_delta_summary summary;
    stored_processes process = {0};
    LH_TRY(store_summarize_snapshot(tx, &scratch, place.id, &summary));
    LH_TRY(store_get_process(tx, arena, tail.id, &process));
    Lh__SnapshotInfo *info = lh_pb_new(arena, &lh__snapshot_info__descriptor);
    LH_TRY_ALLOC(info && LH_PB_ADD(arena, reply, snapshots, info));
    LH_TRY_ALLOC(info->id = lh_arena_printf(arena, "%" PRId64, place.id));
    info->node = process.items[0].shown.node;
    info->service = process.items[0].shown.service;
    LH_PB_SET(info, pid, process.items[0].shown.pid);
    info->time_unix_ms = summary.time_unix_ms;
    info->live_bytes = summary.live_bytes[kind];
    info->final = summary.final;
    if (taken->has_pause_us)
        LH_PB_SET(info, pause_us, LH_MIN(LH_MAX(taken->pause_us, 0), LH_MAX_QUANTITY));
    return NULL;
}

static struct lh_error *add_refusal(struct lh_arena *arena, const char *node,
                                    const Lh__ProcessOutcome *sent, Lh__SnapshotReply *reply)
{
    Lh__ProcessOutcome *refusal = lh_pb_new(arena, &lh__process_outcome__descriptor);
    LH_TRY_ALLOC(refusal && LH_PB_ADD(arena, reply, refused, refusal));
    refusal->node = (char *)node;
    refusal->pid = sent->pid;
    refusal->outcome = LH__OUTCOME__REFUSED;
    refusal->service = lh_text_clean_copy(arena, sent->service, LH_MAX_SERVICE_BYTES);
    refusal->reason =
        lh_text_clean_copy(arena, sent->reason ? sent->reason : "", MOST_REASON_BYTES);
    LH_TRY_ALLOC(refusal->service && refusal->reason);
    return NULL;
}

static int64_t max_pause_ms_of(const Lh__SnapshotQuery *query)
{
    return query->has_max_pause_ms ? query->max_pause_ms : LH_WHY_USUAL_PAUSE_MS;
}

static struct lh_error *explain_types(struct lh_arena *arena, const Lh__SnapshotQuery *query,
                                      const agent_calls *calls, Lh__SnapshotReply *reply)
{
    for (size_t i = 0; i < calls->count; i++) {
        const struct agent_call *call = &calls->items[i];
        for (size_t j = 0; call->result && j < call->result->n_processes; j++)
            LH_TRY(add_refusal(arena, call->node, call->result->processes[j], reply));
    }
    bool has_overrun = false;
    for (size_t i = 0; i < reply->n_snapshots; i++)
        has_overrun |= reply->snapshots[i]->pause_us > max_pause_ms_of(query) * 1000;
    if (has_overrun)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "A pause was longer than --max-pause, as a heap graph cannot be "
                               "broken off."));
    if (!reply->n_snapshots && !reply->n_refused)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes, "No running .NET process matches."));
    return NULL;
}

static struct lh_error *name_failures(struct lh_arena *arena, const agent_calls *calls,
                                      note_list *notes, size_t *failures)
{
    *failures = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct agent_call *call = &calls->items[i];
        if (!call->error || ++*failures > MOST_FAILURES_NAMED)
            continue;
        char *note = lh_arena_printf(arena, "%s: %s.", call->node, call->error->message);
        LH_TRY_ALLOC(note && LH_PUSH(arena, notes, note));
    }
    if (*failures <= MOST_FAILURES_NAMED)
        return NULL;
    char *note = lh_arena_printf(arena, "%zu more nodes failed.", *failures - MOST_FAILURES_NAMED);
    LH_TRY_ALLOC(note && LH_PUSH(arena, notes, note));
    return NULL;
}

static struct lh_error *gather(const struct asking *asking, const Lh__SnapshotQuery *query,
                               const agent_calls *calls, Lh__SnapshotReply *reply)
{
    struct lh_arena *arena = asking->arena;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    note_list failed = {0};
    size_t failures;
    LH_TRY(name_failures(arena, calls, &failed, &failures));
    for (size_t i = 0; i < failed.count; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, notes, failed.items[i]));
    for (size_t i = 0; i < calls->count; i++) {
        const struct agent_call *call = &calls->items[i];
        for (size_t j = 0; call->result && j < call->result->n_taken; j++)
            LH_TRY(describe(&tx, arena, call->node, call->result->taken[j], query->kind, reply));
    }
    if (failures && failures == calls->count)
        return NULL;
    if (query->kind == LH__KIND__MANAGED)
        return explain_types(arena, query, calls, reply);
    stored_processes running = {0};
    note_list gaps = {0};
    struct choice choice = {.select = query->select,
                            .running_only = true,
                            .prefers_watched = true,
                            .needs_agent = true};
    LH_TRY(choose_processes(&tx, arena, choice, &running));
    LH_TRY(gaps_explain(arena, &running, &gaps));
    for (size_t i = 0; i < gaps.count; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, notes, gaps.items[i]));
    if (reply->n_snapshots || gaps.count)
        return NULL;
    char *explanation;
    LH_TRY(explain_no_process(asking, &tx, query->select, &explanation));
    LH_TRY_ALLOC(LH_PB_ADD(arena, reply, notes, explanation));
    return NULL;
}

static struct lh_error *command_agents(const struct asking *asking, const Lh__Selection *select,
                                       bool wants_counters, agent_calls *calls)
{
    LH_TRY(address_calls(asking, select, calls));
    Lh__SnapshotCommand request = snapshot_of_selection(select, wants_counters);
    return agent_calls_make(asking->api->roster, COMMAND(SNAPSHOT, snapshot, &request),
                            AGENT_TIMEOUT_MS, asking->is_cancelled, calls);
}

static struct lh_error *command_types(const struct asking *asking, const Lh__SnapshotQuery *query,
                                      agent_calls *calls)
{
    const Lh__Selection *select = query->select;
    Lh__ProcessMatch match = match_of_selection(select);
    Lh__TypesCommand request = LH__TYPES_COMMAND__INIT;
    request.match = &match;
    request.max_pause_ms = max_pause_ms_of(query);
    LH_TRY(lh_max_pause_check(request.max_pause_ms));
    LH_TRY(address_calls(asking, select, calls));
    if (!calls->count)
        return NULL;
    Lh__Command command = *COMMAND(TYPES, types, &request);
    LH_PB_SET(&command, ticket, lh_random());
    roster_call(asking->api->roster, &command, LH_CONTROL_TIMEOUT_MS + request.max_pause_ms,
                asking->is_cancelled, calls->items, calls->count);
    return abandon_unanswered(asking->api->roster, command.ticket, calls->items, calls->count);
}

struct lh_error *sample_counters_now(const struct asking *asking, const Lh__Selection *select,
                                     note_list *notes)
{
    if (select->has_until_unix_ms)
        return lh_error_new(LH_USAGE, "a sample is taken now; leave out --until");
    LH_AUTO(agent_calls_deinit) agent_calls calls = {0};
    LH_TRY(command_agents(asking, select, true, &calls));
    size_t failures;
    return name_failures(asking->arena, &calls, notes, &failures);
}

/// Their ids are about to be handed out, so retention keeps them longer.
static struct lh_error *note_asked(const struct asking *asking, const agent_calls *calls)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    for (size_t i = 0, noted = 0; i < calls->count; i++) {
        const struct agent_call *call = &calls->items[i];
        for (size_t j = 0; call->result && j < call->result->n_taken; j++) {
            const Lh__SnapshotTaken *taken = call->result->taken[j];
            if (!tx.database)
                LH_TRY(store_begin_write(asking->api->store, &tx));
            LH_TRY(store_note_asked(&tx, call->node, taken->process, taken->age_ms));
            if (++noted % NOTED_AT_ONCE == 0)
                LH_TRY(transaction_commit(&tx));
        }
    }
    return tx.database ? transaction_commit(&tx) : NULL;
}

struct lh_error *answer_snapshot(const struct asking *asking, const Lh__SnapshotQuery *query,
                                 Lh__SnapshotReply **reply)
{
    const Lh__Selection *select = query->select;
    if (select->has_since_unix_ms || select->has_until_unix_ms)
        return lh_error_new(LH_USAGE, "a snapshot is taken now; leave out --since and --until");
    if ((unsigned)query->kind >= LH_KIND_COUNT)
        return lh_error_new(LH_UNSUPPORTED, "the server does not know this kind of memory");
    bool is_managed = query->kind == LH__KIND__MANAGED;
    if (query->has_max_pause_ms && !is_managed)
        return lh_error_new(LH_USAGE,
                            "only --kind managed pauses a process; leave out --max-pause");
    LH_AUTO(agent_calls_deinit) agent_calls calls = {0};
    LH_TRY(is_managed ? command_types(asking, query, &calls)
                      : command_agents(asking, select, false, &calls));
    LH_TRY(note_asked(asking, &calls));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__snapshot_reply__descriptor));
    return gather(asking, query, &calls, *reply);
}
