#include "server/api/inventory.h"

#include <inttypes.h>

#include "base/clock.h"
#include "server/api/choice.h"
#include "server/api/no_match.h"
#include "server/api/node_health.h"
#include "server/api/retention.h"
#include "server/store/counters/filing.h"
#include "server/store/snapshots.h"

enum { MOST_UNPROBED_OF_A_FLEET = 10000 };

struct lh_error *answer_nodes(const struct asking *asking, const Lh__NodesQuery *query,
                              Lh__NodesReply **reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY_ALLOC(*reply = LH_NEW(asking->arena, Lh__NodesReply, 1));
    LH_TRY(choose_known_nodes(asking, &tx, query->select, *reply));
    return node_health_assess(asking, &tx, *reply, &(struct node_troubles *){NULL});
}

static bool is_oom_kill(const Lh__Process *process)
{
    return process->exit_reason && strstr(process->exit_reason, "OOM");
}

/// The running by size; then OOM kills and then other ends, the latest first.
static int most_wanted_first(const void *a, const void *b)
{
    const Lh__Process *first = *(Lh__Process *const *)a, *second = *(Lh__Process *const *)b;
    int order = LH_COMPARE(first->state, second->state);
    order = order ? order : LH_COMPARE(is_oom_kill(second), is_oom_kill(first));
    order = order ? order : LH_COMPARE(second->ended_unix_ms, first->ended_unix_ms);
    order = order ? order : LH_COMPARE(second->private_bytes, first->private_bytes);
    return order ? order : LH_COMPARE(first, second);
}

/// Those that have the probe or were meant to come first, in the store's order.
static struct lh_error *list_processes(struct lh_arena *arena, const Lh__PsQuery *query,
                                       const stored_processes *chosen, Lh__PsReply *reply)
{
    LH_VECTOR(Lh__Process *) unprobed = {0};
    for (size_t i = 0; i < chosen->count; i++) {
        Lh__Process *shown = &chosen->items[i].shown;
        // The images of one pid stay newest first.
        if (shown->gap == LH__GAP__NO_PROBE && !query->select->has_pid)
            LH_TRY_ALLOC(LH_PUSH(arena, &unprobed, shown));
        else
            LH_TRY_ALLOC(LH_PB_ADD(arena, reply, processes, shown));
        reply->unprobed_total += shown->gap == LH__GAP__NO_PROBE;
    }
    lh_sort(unprobed.items, unprobed.count, sizeof *unprobed.items, most_wanted_first);
    size_t running = 0, ended = 0;
    for (size_t i = 0; i < unprobed.count; i++) {
        size_t place = unprobed.items[i]->has_ended_unix_ms ? ++ended : ++running;
        if (query->most_unprobed && place > query->most_unprobed)
            reply->truncated = true;
        else
            LH_TRY_ALLOC(LH_PB_ADD(arena, reply, processes, unprobed.items[i]));
    }
    return NULL;
}

static struct lh_error *complete(struct transaction *tx, struct lh_arena *arena, Lh__Process *shown)
{
    const struct stored_process *process = LH_CONTAINER_OF(shown, struct stored_process, shown);
    int64_t end_unix_ms = shown->has_ended_unix_ms ? shown->ended_unix_ms : lh_now_unix_ms();
    if (shown->imported) {
        end_unix_ms = process->file.last_unix_ms;
        if (!shown->started_unix_ms)
            shown->started_unix_ms = process->file.first_unix_ms;
    }
    LH_PB_SET(shown, age_seconds, LH_MAX(end_unix_ms - shown->started_unix_ms, 0) / LH_SECOND_MS);
    struct snapshot_place last = {0};
    if (process->last_snapshot_unix_ms)
        LH_TRY(store_find_last_snapshot(tx, process->id, (struct time_range){0, INT64_MAX}, true,
                                        &last));
    LH_TRY_ALLOC(!last.id ||
                 (shown->last_snapshot_id = lh_arena_printf(arena, "%" PRId64, last.id)));
    return NULL;
}

struct lh_error *answer_ps(const struct asking *asking, const Lh__PsQuery *query,
                           Lh__PsReply **answer)
{
    struct lh_arena *arena = asking->arena;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes chosen = {0};
    int64_t left_out = 0;
    struct choice choice = {.select = query->select, .running_only = !query->all};
    int64_t most =
        LH_MIN(query->most_unprobed ? query->most_unprobed : UINT32_MAX, MOST_UNPROBED_OF_A_FLEET);
    LH_TRY(choose_largest(&tx, arena, choice, most, &chosen, &left_out));
    LH_TRY(store_refresh_sizes(&tx, &chosen));
    Lh__PsReply *reply = *answer = lh_pb_new(arena, &lh__ps_reply__descriptor);
    LH_TRY_ALLOC(reply);
    LH_TRY(list_processes(arena, query, &chosen, reply));
    reply->unprobed_total += left_out;
    reply->truncated |= left_out > 0;
    if (left_out && most != query->most_unprobed)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "At most %d processes with no probe are listed for a whole fleet; "
                               "add --node or --service to see the others.",
                               MOST_UNPROBED_OF_A_FLEET));
    for (size_t i = 0; i < reply->n_processes; i++)
        LH_TRY(complete(&tx, arena, reply->processes[i]));
    char *note;
    LH_TRY(chosen.count ? explain_absent_nodes(asking, &chosen, &note)
                        : explain_no_process(asking, &tx, query->select, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(arena, reply, notes, note));
    LH_TRY(explain_left_out(&tx, arena, query->select, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(arena, reply, notes, note));
    return NULL;
}
