#include "server/jobs/triggers/settle.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/question.h"
#include "server/jobs/hunts/machine.h"
#include "server/jobs/notify/enqueue.h"
#include "server/jobs/triggers/rules.h"
#include "server/store/snapshots.h"

enum { MOST_HUNTS_SEARCHED = 100 };

struct settling {
    const struct job_context *context;
    struct lh_arena *arena;
    const struct stored_firing *stored;
    Lh__Firing firing;
    struct firing_facts facts;
    char *key; // names the firing to hunts and to the outbox
};

static struct lh_error *gather_facts(struct settling *settling)
{
    const struct stored_firing *stored = settling->stored;
    struct firing_facts *facts = &settling->facts;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(settling->context->store, &tx));
    LH_TRY(store_find_leader(&tx, settling->arena, stored, facts->trigger->cooldown_ms,
                             &facts->leader));
    if (!stored->awaits_snapshot)
        return NULL;
    struct process_tail tail;
    struct snapshot_place place;
    LH_TRY(store_find_tail(&tx, stored->shown->node, stored->process, &tail));
    LH_TRY(store_find_snapshot_from(&tx, tail.id, stored->age_ms, &place));
    facts->lacks_snapshot = !place.id || place.age_ms != stored->age_ms;
    if (facts->lacks_snapshot)
        return NULL;
    struct lh_delta_summary summary;
    LH_TRY(store_summarize_snapshot(&tx, settling->arena, place.id, &summary));
    LH_PB_SET(&settling->firing, snapshot_time_unix_ms, summary.time_unix_ms);
    LH_TRY_ALLOC(settling->firing.snapshot_id =
                     lh_arena_printf(settling->arena, "%" PRId64, place.id));
    return NULL;
}

/// A hunt may outlast the cool-down, or a person may have started one. A second one beside it
/// would find nothing more.
static struct lh_error *join_running_hunt(struct settling *settling, const Lh__Selection *select)
{
    Lh__HuntListQuery list = LH__HUNT_LIST_QUERY__INIT;
    list.limit = MOST_HUNTS_SEARCHED;
    Lh__Answer answer;
    LH_TRY(job_ask(settling->context, settling->arena, LH_QUERY(HUNT_LIST, hunt_list, &list),
                   &answer));
    for (size_t i = 0; i < answer.hunt_list->n_hunts; i++) {
        const Lh__Hunt *hunt = answer.hunt_list->hunts[i];
        if (!hunt->has_ending && hunt_is_on(hunt, select))
            settling->firing.hunt_id = hunt->id;
    }
    return NULL;
}

static struct lh_error *start_hunt(struct settling *settling)
{
    const Lh__Trigger *trigger = settling->facts.trigger;
    Lh__Selection select = *trigger->select;
    if (!select.service)
        select.service = settling->firing.service;
    Lh__HuntStartQuery start = LH__HUNT_START_QUERY__INIT;
    start.select = &select;
    start.key = settling->key;
    LH_TRY_ALLOC(start.cause = lh_arena_printf(settling->arena, "trigger %s", trigger->name));
    LH_TRY(join_running_hunt(settling, &select));
    if (settling->firing.hunt_id)
        return NULL;
    Lh__Answer answer;
    LH_TRY(job_ask(settling->context, settling->arena, LH_QUERY(HUNT_START, hunt_start, &start),
                   &answer));
    settling->firing.hunt_id = answer.hunt_start->id;
    return NULL;
}

/// A refusal is the firing's outcome, and not the job's failure.
static struct lh_error *try_hunt(struct settling *settling)
{
    struct lh_error *err = start_hunt(settling);
    if (!err || err->code == LH_NO_MEMORY || *settling->context->is_stopping)
        return err;
    bool is_said = LH_PB_SAY(settling->arena, &settling->firing, notes, "No hunt: %s%s",
                             err->message, lh_text_ends_with(err->message, ".") ? "" : ".");
    lh_error_free(err);
    return is_said ? NULL : lh_error_no_memory();
}

static struct lh_error *take_step(struct settling *settling, enum firing_step step,
                                  int64_t now_unix_ms)
{
    struct lh_arena *arena = settling->arena;
    Lh__Firing *firing = &settling->firing;
    const Lh__Firing *told = settling->stored->shown;
    for (size_t i = 0; i < told->n_notes; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, firing, notes, told->notes[i]));
    if (settling->facts.lacks_snapshot)
        LH_TRY_ALLOC(LH_PB_ADD(arena, firing, notes,
                               "No snapshot: its agent's spool was full or damaged, and lost it "
                               "before it could be sent."));
    if (step == FIRING_JOINS_HUNT)
        firing->hunt_id = settling->facts.leader->hunt_id;
    if (step == FIRING_IS_STALE)
        LH_TRY_ALLOC(LH_PB_SAY(arena, firing, notes,
                               "No hunt: the firing was %s old when the server came to it.",
                               lh_format_duration(now_unix_ms - firing->time_unix_ms).text));
    return step == FIRING_STARTS_HUNT ? try_hunt(settling) : NULL;
}

static struct lh_error *summarize(struct lh_arena *arena, const Lh__Firing *firing,
                                  Lh__Event *event)
{
    LH_TRY_ALLOC(LH_PB_SAY(arena, event, summary, "Process %" PRId64 " on %s had %s.", firing->pid,
                           firing->node, lh_format_size(firing->private_bytes).text));
    if (firing->snapshot_id)
        LH_TRY_ALLOC(
            LH_PB_SAY(arena, event, summary, "Snapshot %s was taken.", firing->snapshot_id));
    if (firing->dump_id)
        LH_TRY_ALLOC(
            LH_PB_SAY(arena, event, summary, "Dump %s waits on the node.", firing->dump_id));
    if (firing->hunt_id)
        LH_TRY_ALLOC(LH_PB_SAY(arena, event, summary, "Hunt %s is on it.", firing->hunt_id));
    for (size_t i = 0; i < firing->n_notes; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, event, summary, firing->notes[i]));
    return NULL;
}

static struct lh_error *tell(struct settling *settling, struct transaction *tx)
{
    struct lh_arena *arena = settling->arena;
    const Lh__Firing *firing = &settling->firing;
    const char *condition = lh_trigger_describe_condition(arena, settling->facts.trigger);
    LH_TRY_ALLOC(condition);
    Lh__Event event = LH__EVENT__INIT;
    event.key = settling->key;
    event.kind = LH__EVENT__KIND__TRIGGER_FIRED;
    event.time_unix_ms = firing->time_unix_ms;
    event.service = firing->service;
    event.subject = firing->trigger;
    event.title = lh_arena_printf(arena, "Trigger %s fired for %s: %s", firing->trigger,
                                  firing->service, condition);
    if (firing->dump_id)
        event.next = lh_arena_printf(arena, "leakhound dump fetch %s --output %" PRId64 ".core",
                                     firing->dump_id, firing->pid);
    else if (firing->hunt_id)
        event.next = lh_arena_printf(arena, "leakhound hunt watch %s", firing->hunt_id);
    else
        event.next = lh_arena_printf(arena, "leakhound trigger list %s", firing->trigger);
    LH_TRY_ALLOC(event.title && event.next);
    LH_TRY(summarize(arena, firing, &event));
    LH_TRY(notify_attach(arena, &event, &firing->base));
    return notify_enqueue(tx, &event);
}

static struct lh_error *save(struct settling *settling, bool leads)
{
    struct stored_firing settled = *settling->stored;
    settled.shown = &settling->firing;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(settling->context->store, &tx));
    bool was_pending;
    LH_TRY(store_settle_firing(&tx, &settled, leads, &was_pending));
    if (leads && was_pending)
        LH_TRY(tell(settling, &tx));
    LH_TRY(transaction_commit(&tx));
    if (leads && was_pending) {
        lh_log(LH_LOG_INFO, "trigger %s fired for %s on %s", settled.shown->trigger,
               settled.shown->service, settled.shown->node);
        runner_wake(settling->context->runner, NOTIFY_JOB);
    }
    return NULL;
}

struct lh_error *firing_settle(const struct job_context *context, const Lh__Trigger *trigger,
                               const struct stored_firing *firing, int64_t now_unix_ms,
                               bool *is_settled)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct settling settling = {
        .context = context,
        .arena = &arena,
        .stored = firing,
        .firing = *firing->shown,
        .facts = {trigger, firing->shown->time_unix_ms, firing->arrived_unix_ms, false, NULL},
        .key = lh_arena_printf(&arena, "trigger/%016" PRIx64 "/%016" PRIx64, trigger->id,
                               lh_hash_text(firing->key, firing->shown->node)),
    };
    LH_TRY_ALLOC(settling.key);
    settling.firing.trigger = trigger->name;
    settling.firing.pending = false;
    settling.firing.notes = NULL;
    settling.firing.n_notes = 0;
    LH_TRY(gather_facts(&settling));
    enum firing_step step = firing_decide(&settling.facts, now_unix_ms);
    if (!(*is_settled = step != FIRING_WAITS))
        return NULL;
    LH_TRY(take_step(&settling, step, now_unix_ms));
    return save(&settling, firing_leads(&settling.facts, step, settling.firing.hunt_id != NULL));
}
