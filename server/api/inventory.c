#include "server/api/inventory.h"

#include "server/api/choice.h"

struct lh_error *answer_nodes(const struct asking *asking, const Lh__NodesQuery *query,
                              Lh__NodesReply **reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY_ALLOC(*reply = LH_NEW(asking->arena, Lh__NodesReply, 1));
    return choose_nodes(asking, &tx, query->select, *reply);
}

static int largest_first(const void *a, const void *b)
{
    const Lh__Process *first = *(Lh__Process *const *)a, *second = *(Lh__Process *const *)b;
    int order = LH_COMPARE(second->private_bytes, first->private_bytes);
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
    lh_sort(unprobed.items, unprobed.count, sizeof *unprobed.items, largest_first);
    reply->truncated = query->most_unprobed && unprobed.count > query->most_unprobed;
    for (size_t i = 0; i < (reply->truncated ? query->most_unprobed : unprobed.count); i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, processes, unprobed.items[i]));
    return NULL;
}

struct lh_error *answer_ps(const struct asking *asking, const Lh__PsQuery *query,
                           Lh__PsReply **answer)
{
    struct lh_arena *arena = asking->arena;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes chosen = {0};
    struct choice choice = {.select = query->select, .running_only = !query->all};
    LH_TRY(choose_processes(&tx, arena, choice, &chosen));
    Lh__PsReply *reply = *answer = lh_pb_new(arena, &lh__ps_reply__descriptor);
    LH_TRY_ALLOC(reply);
    LH_TRY(list_processes(arena, query, &chosen, reply));
    char *note;
    LH_TRY(chosen.count ? explain_absent_nodes(asking, &chosen, &note)
                        : explain_no_process(asking, &tx, query->select, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(arena, reply, notes, note));
    return NULL;
}
