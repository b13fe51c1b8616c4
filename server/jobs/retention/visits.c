#include "server/jobs/retention/visits.h"

#include "server/jobs/retention/segments.h"
#include "server/jobs/retention/series.h"
#include "server/store/collection.h"

enum {
    MOST_VISITS = 256,
    NEIGHBOURS = 64, // processes whose rows share pages, and which are therefore visited together
};

static struct lh_error *visit(struct batch *batch, int64_t now_unix_ms, struct upkeep *upkeep)
{
    batch->now_unix_ms = policy_node_time_unix_ms(upkeep->node_clock_unix_ms,
                                                  upkeep->last_seen_unix_ms, now_unix_ms);
    struct life *life = &upkeep->life;
    life->was_killed = policy_is_violent_end(upkeep->exit_reason);
    // The first visit only plans the next, so what arrives late stays a while.
    if (upkeep->due_unix_ms != UPKEEP_NEW) {
        upkeep->is_forgotten =
            policy_forgetting_unix_ms(&batch->policy, life) <= batch->now_unix_ms;
        if (life->has_snapshots)
            LH_TRY(segments_thin(batch, upkeep));
        LH_TRY(series_thin(batch, upkeep));
    }
    if (batch_is_full(batch)) {
        upkeep->is_forgotten = false; // not yet: it stays due, and the next batch goes on
        return NULL;
    }
    uint64_t phase =
        upkeep->owner.node ? upkeep->key : (uint64_t)upkeep->owner.process / NEIGHBOURS;
    upkeep->due_unix_ms =
        policy_next_visit_unix_ms(&batch->policy, life, phase, batch->now_unix_ms) +
        (now_unix_ms - batch->now_unix_ms);
    return NULL;
}

static struct lh_error *conclude(struct transaction *tx, const struct round *round,
                                 const struct upkeep *upkeep)
{
    LH_TRY(store_save_upkeep(tx, upkeep));
    if (upkeep->is_forgotten)
        return store_forget_process(tx, upkeep);
    int64_t silent_since_unix_ms =
        round->now_unix_ms - (upkeep->life.is_imported ? round->expiry_ms : round->node_silence_ms);
    if (upkeep->owner.node && upkeep->last_seen_unix_ms < silent_since_unix_ms)
        return store_retire_node(tx, upkeep->node, silent_since_unix_ms);
    return NULL;
}

void visits_deinit(struct visits *visits)
{
    lh_arena_deinit(&visits->batch.arena);
}

static struct lh_error *plan_due(const struct round *round, bool of_nodes, struct visits *visits,
                                 bool *has_more)
{
    struct batch *batch = &visits->batch;
    upkeeps due = {0};
    LH_TRY(
        store_list_due(batch->tx, &batch->arena, of_nodes, round->now_unix_ms, MOST_VISITS, &due));
    for (size_t i = 0; i < due.count && !batch_is_full(batch); i++) {
        struct planned_visit plan = {
            .listed = &due.items[i], .after = due.items[i], .first_edit = batch->edits.count};
        LH_TRY(visit(batch, round->now_unix_ms, &plan.after));
        plan.edit_count = batch->edits.count - plan.first_edit;
        LH_TRY_ALLOC(LH_PUSH(&batch->arena, &visits->plans, plan));
    }
    *has_more = batch_is_full(batch) || due.count == MOST_VISITS;
    return NULL;
}

struct lh_error *visits_plan(const struct round *round, bool of_nodes, struct visits *visits,
                             bool *has_more)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(round->store, &tx));
    visits->batch =
        (struct batch){.tx = &tx, .policy = round->policy, .expiry_ms = round->expiry_ms};
    struct lh_error *err = plan_due(round, of_nodes, visits, has_more);
    visits->batch.tx = NULL;
    return err;
}

static struct lh_error *find_outdated(struct transaction *tx, struct visits *visits)
{
    struct planned_visit *plans = visits->plans.items;
    for (size_t i = 0; i < visits->plans.count; i++)
        LH_TRY(store_expect_upkeep(tx, plans[i].listed));
    for (size_t i = 0; i < visits->plans.count; i++)
        LH_TRY(store_recheck_upkeep(tx, plans[i].listed, &plans[i].is_outdated));
    return NULL;
}

struct lh_error *visits_carry_out(struct round *round, struct visits *visits)
{
    if (!visits->plans.count)
        return NULL;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(round->store, &tx));
    LH_TRY(store_save_retention(&tx, &round->state));
    LH_TRY(find_outdated(&tx, visits));
    for (size_t i = 0; i < visits->plans.count; i++) {
        const struct planned_visit *plan = &visits->plans.items[i];
        if (plan->is_outdated)
            continue;
        for (size_t j = 0; j < plan->edit_count; j++)
            LH_TRY(store_edit_history(&tx, &visits->batch.edits.items[plan->first_edit + j]));
        LH_TRY(conclude(&tx, round, &plan->after));
    }
    return transaction_commit(&tx);
}

struct lh_error *visits_make(struct round *round, bool of_nodes, bool *has_more)
{
    LH_AUTO(visits_deinit) struct visits visits = {0};
    LH_TRY(visits_plan(round, of_nodes, &visits, has_more));
    return visits_carry_out(round, &visits);
}
