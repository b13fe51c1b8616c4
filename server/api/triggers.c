#include "server/api/triggers.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/random.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "server/api/choice.h"
#include "server/api/no_match.h"
#include "server/jobs/triggers/job.h"
#include "server/jobs/triggers/rules.h"
#include "server/store/firings.h"

enum { MOST_MISSING_NAMED = 20, SPREAD_PATIENCE_MS = LH_SECOND_MS };

static char *describe(struct lh_arena *arena, const Lh__Trigger *trigger)
{
    const Lh__Selection *select = trigger->select;
    const char *condition = lh_trigger_describe_condition(arena, trigger);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_buffer_printf(&text, "When %s in ", condition ? condition : "");
    if (select->has_pid)
        lh_buffer_printf(&text, "process %" PRId64 "%s", select->pid,
                         select->service ? " of " : "");
    if (select->service || !select->has_pid)
        lh_buffer_append_text(&text, select->service ? select->service : "any process");
    if (select->version)
        lh_buffer_printf(&text, " at version %s", select->version);
    if (select->node || select->n_labels)
        lh_buffer_printf(&text, " on %s", select->node ? select->node : "a node");
    for (size_t i = 0; i < select->n_labels; i++)
        lh_buffer_printf(&text, " %s %s", i ? "and" : "with", select->labels[i]);
    if (trigger->action == LH__TRIGGER__ACTION__DUMP)
        lh_buffer_printf(&text, ", take a dump that pauses it for at most %s",
                         lh_format_duration(trigger->max_pause_ms).text);
    else
        lh_buffer_append_text(&text, trigger->action == LH__TRIGGER__ACTION__HUNT
                                         ? ", start a hunt"
                                         : ", take a snapshot");
    lh_buffer_printf(&text, "; then cool down for %s.",
                     lh_format_duration(trigger->cooldown_ms).text);
    return condition && !text.failed ? lh_arena_strdup(arena, lh_buffer_text(&text)) : NULL;
}

static const char *explain_missing(const struct asking *asking, const struct trigger_holder *holder)
{
    if (!roster_is_connected(asking->api->roster, holder->node))
        return "its agent is not connected, and will get it when it is";
    return holder->holding ? "its agent has not taken it yet"
                           : "its agent has said nothing of triggers, and may need an upgrade";
}

static struct lh_error *count_holders(const struct asking *asking, const trigger_holders *holders,
                                      Lh__TriggerStatus *status)
{
    for (size_t i = 0; i < holders->count; i++) {
        const struct trigger_holder *holder = &holders->items[i];
        if (!trigger_selects_node(status->trigger, holder))
            continue;
        const char *ignored = NULL;
        bool is_held = trigger_is_held(status->trigger, holder, &ignored);
        status->nodes_selected++;
        status->nodes_holding += is_held;
        if (is_held || status->n_missing == MOST_MISSING_NAMED)
            continue;
        Lh__NodeFailure *missing = lh_pb_new(asking->arena, &lh__node_failure__descriptor);
        LH_TRY_ALLOC(missing && LH_PB_ADD(asking->arena, status, missing, missing));
        missing->node = holder->node;
        missing->reason = ignored
                              ? lh_arena_printf(asking->arena, "its agent ignores it: %s", ignored)
                              : (char *)explain_missing(asking, holder);
        LH_TRY_ALLOC(missing->reason);
    }
    return NULL;
}

static struct lh_error *make_status(const struct asking *asking, const trigger_holders *holders,
                                    Lh__Trigger *trigger, Lh__TriggerStatus **status)
{
    LH_TRY_ALLOC(*status = lh_pb_new(asking->arena, &lh__trigger_status__descriptor));
    (*status)->trigger = trigger;
    LH_TRY_ALLOC((*status)->description = describe(asking->arena, trigger));
    return count_holders(asking, holders, *status);
}

static struct lh_error *find_named(const stored_triggers *triggers, const char *name,
                                   Lh__Trigger **trigger)
{
    LH_TRY(lh_error_wrap(lh_name_check(name), "the trigger's name"));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(const char *) names = {0};
    for (size_t i = 0; i < triggers->count; i++) {
        if (lh_text_equal((*trigger = triggers->items[i])->name, name))
            return NULL;
        LH_TRY_ALLOC(LH_PUSH(&arena, &names, (*trigger)->name));
    }
    return lh_refuse_name("trigger", "trigger", name, names.items, names.count);
}

/// Whether a connected node has yet to say that it has the set that it should.
static bool is_spreading(const struct asking *asking, const stored_triggers *triggers,
                         const trigger_holders *holders)
{
    for (size_t i = 0; i < holders->count; i++) {
        const struct trigger_holder *holder = &holders->items[i];
        if (holder->holding && holder->holding->digest != trigger_digest(triggers, holder) &&
            roster_is_connected(asking->api->roster, holder->node))
            return true;
    }
    return false;
}

/// Waits a moment for the agents, so that what a person does next meets the change.
static struct lh_error *spread(const struct asking *asking, trigger_holders *holders)
{
    struct runner *runner = asking->api->runner;
    int64_t deadline_boot_ms = lh_now_boot_ms() + SPREAD_PATIENCE_MS;
    runner_wake(runner, TRIGGER_JOB);
    for (;;) {
        uint64_t steps = runner_steps(runner, TRIGGER_JOB);
        stored_triggers triggers = {0};
        *holders = (trigger_holders){0};
        LH_AUTO(transaction_end) struct transaction tx = {0};
        LH_TRY(store_begin_read(asking->api->store, &tx));
        LH_TRY(store_list_triggers(&tx, asking->arena, &triggers));
        LH_TRY(store_list_holders(&tx, asking->arena, holders));
        transaction_end(&tx);
        int64_t left_ms = deadline_boot_ms - lh_now_boot_ms();
        if (left_ms <= 0 || !is_spreading(asking, &triggers, holders) ||
            !runner_wait(runner, TRIGGER_JOB, steps, left_ms, asking->is_cancelled))
            return NULL;
    }
}

/// A trigger may wait for a service or a node that is yet to come, so that only gets a note. A pid
/// means one process, which must be there.
static struct lh_error *check_matches(const struct asking *asking, Lh__Selection *select,
                                      Lh__TriggerAddReply *reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes running = {0};
    if (select->has_pid || select->service || select->version) {
        struct choice choice = {.select = select, .running_only = true, .needs_agent = true};
        LH_TRY(choose_processes(&tx, asking->arena, choice, &running));
    } else {
        Lh__NodesReply nodes;
        LH_TRY(choose_nodes(asking, &tx, select, &nodes));
        if (nodes.n_nodes)
            return NULL;
    }
    if (running.count && select->has_pid)
        select->node = running.items[0].shown.node;
    if (running.count)
        return NULL;
    char *explanation;
    LH_TRY(explain_no_process(asking, &tx, select, &explanation));
    if (select->has_pid)
        return lh_error_new(LH_NOT_FOUND, "%s", explanation);
    LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes,
                           "Nothing that runs now is selected; the trigger will wait. %s",
                           explanation));
    return NULL;
}

static struct lh_error *add(const struct asking *asking, const Lh__Trigger *trigger)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    stored_triggers others = {0};
    bool is_new;
    LH_TRY(store_list_triggers(&tx, asking->arena, &others));
    LH_TRY(store_add_trigger(&tx, trigger, &is_new));
    if (!is_new)
        return lh_error_new(LH_FAILED,
                            "a trigger named %1$s exists; to change it, first run 'leakhound "
                            "trigger remove %1$s'",
                            trigger->name);
    if (others.count >= LH_MAX_TRIGGERS)
        return lh_error_new(LH_LIMIT, "there may be %d triggers; remove one first",
                            LH_MAX_TRIGGERS);
    return transaction_commit(&tx);
}

struct lh_error *answer_trigger_add(const struct asking *asking, const Lh__TriggerAddQuery *query,
                                    Lh__TriggerAddReply **reply)
{
    struct lh_arena *arena = asking->arena;
    LH_TRY(lh_trigger_check(query->trigger));
    if (query->trigger->base.n_unknown_fields || query->trigger->select->base.n_unknown_fields)
        return lh_error_new(LH_UNSUPPORTED, "the server (" LH_VERSION
                                            ") does not know all of this trigger; upgrade it");
    Lh__Trigger *trigger = lh_arena_copy(arena, query->trigger, sizeof *trigger);
    LH_TRY_ALLOC(
        trigger &&
        (trigger->select = lh_arena_copy(arena, trigger->select, sizeof *trigger->select)) &&
        (*reply = lh_pb_new(arena, &lh__trigger_add_reply__descriptor)));
    LH_PB_SET(trigger, id, lh_random());
    LH_PB_SET(trigger, created_unix_ms, lh_now_unix_ms());
    LH_TRY_ALLOC(trigger->created_by = lh_arena_strdup(arena, asking->caller->name));
    LH_TRY(check_matches(asking, trigger->select, *reply));
    LH_TRY(add(asking, trigger));
    lh_log(LH_LOG_INFO, "%s added the trigger %s", asking->caller->name, trigger->name);
    trigger_holders holders;
    LH_TRY(spread(asking, &holders));
    return make_status(asking, &holders, trigger, &(*reply)->status);
}

static struct lh_error *add_firings(struct transaction *tx, struct lh_arena *arena, uint32_t limit,
                                    Lh__TriggerStatus *status)
{
    stored_firings firings = {0};
    LH_TRY(store_list_firings(tx, arena, status->trigger->id, limit ? limit : UINT32_MAX, &firings,
                              &status->firings_total));
    for (size_t i = 0; i < firings.count; i++) {
        firings.items[i].shown->trigger = status->trigger->name;
        LH_TRY_ALLOC(LH_PB_ADD(arena, status, firings, firings.items[i].shown));
    }
    return NULL;
}

struct lh_error *answer_trigger_list(const struct asking *asking, const Lh__TriggerListQuery *query,
                                     Lh__TriggerListReply **reply)
{
    struct lh_arena *arena = asking->arena;
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__trigger_list_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_triggers triggers = {0};
    trigger_holders holders = {0};
    Lh__Trigger *named = NULL;
    LH_TRY(store_list_triggers(&tx, arena, &triggers));
    if (query->name)
        LH_TRY(find_named(&triggers, query->name, &named));
    LH_TRY(store_list_holders(&tx, arena, &holders));
    for (size_t i = 0; i < triggers.count; i++) {
        if (named && triggers.items[i] != named)
            continue;
        Lh__TriggerStatus *status;
        LH_TRY(make_status(asking, &holders, triggers.items[i], &status));
        LH_TRY(add_firings(&tx, arena, query->limit, status));
        LH_TRY_ALLOC(LH_PB_ADD(arena, *reply, triggers, status));
    }
    return NULL;
}

static struct lh_error *remove_named(const struct asking *asking, const char *name,
                                     Lh__Trigger **removed)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    stored_triggers triggers = {0};
    LH_TRY(store_list_triggers(&tx, asking->arena, &triggers));
    LH_TRY(find_named(&triggers, name, removed));
    LH_TRY(store_remove_trigger(&tx, (*removed)->id));
    return transaction_commit(&tx);
}

struct lh_error *answer_trigger_remove(const struct asking *asking,
                                       const Lh__TriggerRemoveQuery *query,
                                       Lh__TriggerRemoveReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__trigger_remove_reply__descriptor));
    LH_TRY(remove_named(asking, query->name, &(*reply)->trigger));
    lh_log(LH_LOG_INFO, "%s removed the trigger %s", asking->caller->name, query->name);
    trigger_holders holders;
    LH_TRY(spread(asking, &holders));
    size_t left = 0;
    for (size_t i = 0; i < holders.count; i++)
        left += trigger_is_held((*reply)->trigger, &holders.items[i], &(const char *){NULL});
    if (left)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, *reply, notes,
                               "It stays on %zu node%s until the server can reach %s.", left,
                               lh_plural(left), left == 1 ? "it" : "them"));
    return NULL;
}
