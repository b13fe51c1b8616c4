#include "tests/bench/fleet/actor.h"

#include <stdlib.h>

#include "agent/uplink.h"
#include "base/random.h"

enum { WELCOME_PATIENCE_MS = 30 * LH_SECOND_MS };

#define ENVELOPE(CASE, member, message)                                                            \
    (&(Lh__Envelope){PROTOBUF_C_MESSAGE_INIT(&lh__envelope__descriptor),                           \
                     .body_case = LH__ENVELOPE__BODY_##CASE, .member = (message)})

static const struct synthetic_node *node_of(const struct actor *actor)
{
    return &actor->stage->cast.nodes[actor->node];
}

static void note_fault(struct actor *actor, struct lh_error *err)
{
    if (actor->stage->fault)
        lh_error_free(err);
    else if (err)
        actor->stage->fault = lh_error_wrap(err, "%s", node_of(actor)->name);
}

static struct lh_error *list_processes(const struct synthetic_node *node, int64_t time_unix_ms,
                                       struct lh_arena *arena, Lh__Report *report)
{
    LH_TRY_ALLOC(report->inventory = lh_pb_new(arena, &lh__inventory__descriptor));
    report->inventory->time_unix_ms = time_unix_ms;
    for (size_t i = 0; i <= node->bystanders; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, report->inventory, processes, node_process_key(node, i)));
    return NULL;
}

static struct lh_error *send_errand(struct actor *actor, size_t index)
{
    struct cast *cast = &actor->stage->cast;
    struct errand errand = actor->errands.items[index];
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Report report = LH__REPORT__INIT;
    Lh__TriggerHolding holding = LH__TRIGGER_HOLDING__INIT;
    holding.digest = actor->trigger_digest;
    holding.held = actor->trigger_ids.items;
    holding.n_held = actor->trigger_ids.count;
    switch (errand.kind) {
    case ERRAND_STACKS:
        lh_link_send_packed(actor->link,
                            cast_service_of(cast, actor->node)->stack_reports.items[index]);
        return NULL;
    case ERRAND_STEP:
        LH_TRY(cast_report(cast, actor->node, errand.number, &arena, &report));
        break;
    case ERRAND_HOLDING:
        report.triggers = &holding;
        break;
    case ERRAND_INVENTORY:
        LH_TRY(list_processes(node_of(actor), errand.number, &arena, &report));
        break;
    }
    report.sequence = index + 1;
    lh_link_send(actor->link, ENVELOPE(REPORT, report, &report));
    return NULL;
}

static void pump(struct actor *actor)
{
    while (actor->is_welcomed && actor->sent < actor->errands.count &&
           actor->sent - actor->acknowledged < UPLINK_WINDOW_REPORTS)
        note_fault(actor, send_errand(actor, actor->sent++));
}

static void add_errand(struct actor *actor, struct errand errand)
{
    if (LH_PUSH(NULL, &actor->errands, errand))
        actor->stage->unacknowledged++;
    else
        note_fault(actor, lh_error_no_memory());
    pump(actor);
}

static void on_step_due(uv_timer_t *timer);

static void plan_step(struct actor *actor)
{
    int64_t wait_ms = node_time_unix_ms(node_of(actor), actor->steps) - lh_now_unix_ms();
    uv_timer_start(&actor->step_timer, on_step_due, (uint64_t)LH_MAX(wait_ms, 1), 0);
}

static void take_step(struct actor *actor)
{
    add_errand(actor, (struct errand){ERRAND_STEP, actor->steps++});
    plan_step(actor);
}

static void on_dial_due(uv_timer_t *timer);

static void on_step_due(uv_timer_t *timer)
{
    struct actor *actor = timer->data;
    if (!actor->steps) {
        const struct cast_service *service = cast_service_of(&actor->stage->cast, actor->node);
        for (size_t i = 0; i < service->stack_reports.count; i++)
            add_errand(actor, (struct errand){.kind = ERRAND_STACKS});
        on_dial_due(&actor->dial_timer);
    }
    if (!actor->steps || !actor->stage->is_holding)
        take_step(actor);
}

static void on_welcome_overdue(uv_timer_t *timer)
{
    lh_link_refuse(((struct actor *)timer->data)->link,
                   lh_error_new(LH_UNAVAILABLE, "no welcome came"));
}

static void on_opened(void *owner)
{
    struct actor *actor = owner;
    Lh__Hello hello = LH__HELLO__INIT;
    hello.version = LH_VERSION;
    hello.boot = "6f1c0b52-93d7-4c0e-a2c4-5be8d1a07f33";
    hello.labels = (char *[]){"zone=eu-1", "tier=web"};
    hello.n_labels = 2;
    lh_link_send(actor->link, ENVELOPE(HELLO, hello, &hello));
    uv_timer_start(&actor->dial_timer, on_welcome_overdue, WELCOME_PATIENCE_MS, 0);
}

static void take_welcome(struct actor *actor)
{
    uv_timer_stop(&actor->dial_timer);
    redial_welcomed(&actor->redial);
    actor->is_welcomed = true;
    actor->sent = actor->acknowledged;
    actor->stage->welcomes++;
    add_errand(actor, (struct errand){.kind = ERRAND_HOLDING});
    add_errand(actor, (struct errand){ERRAND_INVENTORY, lh_now_unix_ms()});
    actor->settles_at = actor->errands.count;
}

static struct lh_error *answer_snapshot(struct actor *actor, int64_t step)
{
    struct heap_take take;
    LH_TRY(cast_take(&actor->stage->cast, actor->node, step, &take));
    Lh__SnapshotTaken taken = LH__SNAPSHOT_TAKEN__INIT;
    taken.process = node_process_key(node_of(actor), 0);
    taken.age_ms = take.age_ms;
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = actor->snapshot_command;
    result.taken = (Lh__SnapshotTaken *[]){&taken};
    result.n_taken = 1;
    lh_link_send(actor->link, ENVELOPE(RESULT, result, &result));
    return NULL;
}

static struct lh_error *take_ack(struct actor *actor, const Lh__Ack *ack)
{
    if (ack->sequence != actor->acknowledged + 1 || ack->sequence > actor->sent)
        return lh_error_new(LH_MALFORMED, "a report was acknowledged out of turn");
    if (ack->refused)
        return lh_error_wrap(lh_error_of_failure(ack->refused), "a report was refused");
    if (ack->n_missing_stacks || ack->n_restart_processes)
        return lh_error_new(LH_NOT_FOUND, "the server lacks what it has acknowledged");
    struct errand errand = actor->errands.items[actor->acknowledged++];
    redial_acknowledged(&actor->redial);
    actor->stage->settled += actor->acknowledged == actor->settles_at;
    actor->stage->unacknowledged--;
    pump(actor);
    return actor->acknowledged == actor->answers_at ? answer_snapshot(actor, errand.number) : NULL;
}

static struct lh_error *hold_triggers(struct actor *actor, const Lh__TriggerSet *set)
{
    actor->trigger_digest = set->digest;
    actor->trigger_ids.count = 0;
    for (size_t i = 0; i < set->n_triggers; i++)
        LH_TRY_ALLOC(LH_PUSH(NULL, &actor->trigger_ids, set->triggers[i]->id));
    add_errand(actor, (struct errand){.kind = ERRAND_HOLDING});
    return NULL;
}

static void take_command(struct actor *actor, const Lh__Command *command)
{
    const char *service = node_of(actor)->program->service;
    if (command->body_case == LH__COMMAND__BODY_SNAPSHOT && !actor->answers_at &&
        (!command->snapshot->service || strcmp(command->snapshot->service, service) == 0)) {
        take_step(actor);
        actor->snapshot_command = command->id;
        actor->answers_at = actor->errands.count;
        return;
    }
    Lh__Failure failure = lh_failure_of_error(&(struct lh_error){LH_NOT_FOUND, "no such file"});
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    result.failure = command->body_case == LH__COMMAND__BODY_FETCH ? &failure : NULL;
    lh_link_send(actor->link, ENVELOPE(RESULT, result, &result));
    if (command->body_case == LH__COMMAND__BODY_TRIGGERS)
        note_fault(actor, hold_triggers(actor, command->triggers));
}

static void on_received(void *owner, struct lh_message *message)
{
    struct actor *actor = owner;
    const Lh__Envelope *envelope = message->envelope;
    if (actor->answers_at <= actor->acknowledged)
        actor->answers_at = 0;
    if (!actor->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_WELCOME)
        take_welcome(actor);
    else if (!actor->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_QUEUED)
        uv_timer_stop(&actor->dial_timer);
    else if (actor->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_ACK)
        note_fault(actor, take_ack(actor, envelope->ack));
    else if (actor->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_COMMAND)
        take_command(actor, envelope->command);
    else
        note_fault(actor, lh_error_new(LH_MALFORMED, "message %d came", envelope->body_case));
    lh_message_destroy(message);
}

static void on_closed(void *owner, struct lh_error *why)
{
    struct actor *actor = owner;
    actor->stage->settled -= actor->is_welcomed && actor->acknowledged >= actor->settles_at;
    actor->link = NULL;
    actor->is_welcomed = false;
    actor->answers_at = 0;
    if (!actor->stage->is_closing) {
        int64_t now_boot_ms = lh_now_boot_ms();
        redial_failed(&actor->redial, why->code, now_boot_ms, lh_random());
        uv_timer_start(&actor->dial_timer, on_dial_due,
                       (uint64_t)(actor->redial.due_boot_ms - now_boot_ms), 0);
    }
    if (why && why->code != LH_UNAVAILABLE)
        note_fault(actor, why);
    else
        lh_error_free(why);
}

static void on_dial_due(uv_timer_t *timer)
{
    static const struct lh_link_events events = {
        .opened = on_opened, .received = on_received, .closed = on_closed};
    struct actor *actor = timer->data;
    actor->stage->dials++;
    note_fault(actor, lh_link_dial(timer->loop, actor->tls, actor->stage->server, &events, actor,
                                   &actor->link));
}

void actor_start(struct actor *actor)
{
    uv_timer_init(&actor->stage->loop, &actor->step_timer);
    uv_timer_init(&actor->stage->loop, &actor->dial_timer);
    actor->step_timer.data = actor->dial_timer.data = actor;
    plan_step(actor);
}

void actor_close(struct actor *actor)
{
    uv_close((uv_handle_t *)&actor->step_timer, NULL);
    uv_close((uv_handle_t *)&actor->dial_timer, NULL);
    if (actor->link)
        lh_link_close(actor->link);
}

void actor_deinit(struct actor *actor)
{
    lh_tls_destroy(actor->tls);
    free(actor->errands.items);
    free(actor->trigger_ids.items);
}
