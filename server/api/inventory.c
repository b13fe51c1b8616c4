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
    for (size_t i = 0; i < chosen.count; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, processes, &chosen.items[i].shown));
    char *note;
    LH_TRY(chosen.count ? explain_absent_nodes(asking, &chosen, &note)
                        : explain_no_process(asking, &tx, query->select, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(arena, reply, notes, note));
    return NULL;
}
