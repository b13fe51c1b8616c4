#include "server/jobs/triggers/job.h"

#include "base/log.h"
#include "base/map.h"
#include "server/jobs/audit.h"
#include "server/jobs/fan_out.h"
#include "server/jobs/triggers/rules.h"
#include "server/jobs/triggers/settle.h"

enum {
    FIRINGS_A_STEP = 256,
    // Short, since what counts is the agent's report, and firings must not wait for a slow node.
    ANSWER_PATIENCE_MS = LH_SECOND_MS,
};

struct round {
    const struct job_context *context;
    struct lh_arena arena;
    stored_triggers triggers;
    stored_firings pending;
    trigger_holders holders;
};

static void round_deinit(struct round *round)
{
    lh_arena_deinit(&round->arena);
}

static struct lh_error *load(struct round *round)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(round->context->store, &tx));
    LH_TRY(store_list_triggers(&tx, &round->arena, &round->triggers));
    LH_TRY(store_list_holders(&tx, &round->arena, &round->holders));
    return store_list_pending_firings(&tx, &round->arena, FIRINGS_A_STEP, &round->pending);
}

static struct lh_error *settle_all(const struct round *round, int64_t now_unix_ms,
                                   int64_t *next_unix_ms)
{
    size_t settled = 0;
    for (size_t i = 0; i < round->pending.count && !*round->context->is_stopping; i++) {
        const struct stored_firing *firing = &round->pending.items[i];
        bool is_settled = false;
        for (size_t j = 0; j < round->triggers.count; j++)
            if (round->triggers.items[j]->id == firing->trigger_id)
                LH_TRY(firing_settle(round->context, round->triggers.items[j], firing, now_unix_ms,
                                     &is_settled));
        settled += is_settled;
    }
    if (settled && round->pending.count == FIRINGS_A_STEP)
        *next_unix_ms = now_unix_ms;
    else if (settled < round->pending.count)
        *next_unix_ms = now_unix_ms + LH_SECOND_MS;
    return NULL;
}

/// The nodes that are to get one set.
struct mailing {
    Lh__TriggerSet set;
    lh_texts nodes;
};

static struct lh_error *address(struct round *round, const struct trigger_holder *holder,
                                uint64_t digest, struct lh_map *mailings)
{
    struct lh_arena *arena = &round->arena;
    struct mailing *mailing = lh_map_get(mailings, digest);
    if (!mailing) {
        LH_TRY_ALLOC((mailing = LH_NEW(arena, struct mailing, 1)) &&
                     lh_map_put(mailings, digest, mailing));
        lh__trigger_set__init(&mailing->set);
        mailing->set.digest = digest;
        for (size_t i = 0; i < round->triggers.count; i++)
            if (trigger_selects_node(round->triggers.items[i], holder))
                LH_TRY_ALLOC(LH_PB_ADD(arena, &mailing->set, triggers, round->triggers.items[i]));
    }
    LH_TRY_ALLOC(LH_PUSH(arena, &mailing->nodes, holder->node));
    return NULL;
}

static void audit_mailing(struct round *round, const struct mailing *mailing,
                          const Lh__ControlReply *reply)
{
    struct audited_order order = {
        .job = TRIGGER_JOB,
        .action = "trigger send",
        .details =
            lh_arena_printf(&round->arena, "triggers=%zu nodes=%zu first=%s",
                            mailing->set.n_triggers, mailing->nodes.count, mailing->nodes.items[0]),
        .orders = mailing->nodes.count,
        .failures = reply->n_unanswered,
        .example = reply->n_unanswered ? reply->unanswered[0]->reason : NULL};
    audit_order(round->context->store, order);
}

static struct lh_error *send_sets(struct round *round)
{
    struct roster *roster = round->context->roster;
    LH_AUTO(lh_map_deinit) struct lh_map mailings = {0};
    for (size_t i = 0; i < round->holders.count; i++) {
        const struct trigger_holder *holder = &round->holders.items[i];
        uint64_t digest = trigger_digest(&round->triggers, holder);
        if (holder->holding && holder->holding->digest != digest &&
            roster_is_connected(roster, holder->node))
            LH_TRY(address(round, holder, digest, &mailings));
    }
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&mailings, &cursor));) {
        struct mailing *mailing = entry->pointer;
        Lh__ControlReply reply = LH__CONTROL_REPLY__INIT;
        LH_TRY(fan_out(&(struct fan_out){roster, mailing->nodes, ANSWER_PATIENCE_MS, NULL},
                       COMMAND(TRIGGERS, triggers, &mailing->set), &round->arena, &reply));
        for (size_t i = 0; i < reply.n_unanswered; i++)
            lh_log(LH_LOG_DEBUG, "%s may lack its triggers: %s", reply.unanswered[i]->node,
                   reply.unanswered[i]->reason);
        if (reply.n_unanswered < mailing->nodes.count)
            audit_mailing(round, mailing, &reply);
    }
    return NULL;
}

struct lh_error *trigger_job_step(const struct job_context *context, int64_t now_unix_ms,
                                  int64_t *next_unix_ms)
{
    LH_AUTO(round_deinit) struct round round = {.context = context};
    LH_TRY(load(&round));
    // Neither half waits for the other to be mended.
    struct lh_error *err = settle_all(&round, now_unix_ms, next_unix_ms);
    lh_log_error(LH_LOG_WARNING, send_sets(&round), "cannot send triggers");
    return err;
}
