#include "server/jobs/hunts/raise.h"

#include <inttypes.h>

#include "server/jobs/hunts/orders.h"

enum { LONGEST_PAUSE_MS = 30 * LH_SECOND_MS, SHARE_OF_TIME_FOR_PAUSES = 4 };

static bool awaits_change(const Lh__HuntTarget *target)
{
    Lh__HuntProcess__State state = target->shown->state;
    // An unchanged one is due when the denser rate that it had runs out.
    return state == TARGET_STATE(CHOSEN) || state == TARGET_STATE(CHANGING) ||
           (state == TARGET_STATE(UNCHANGED) && target->due_unix_ms);
}

static bool is_in_doubt(const Lh__HuntTarget *target)
{
    return target->shown->state == TARGET_STATE(CHANGING);
}

static bool took_order(const Lh__HuntTarget *target)
{
    return target->has_order_until_unix_ms;
}

/// Time to see a death before more processes are touched, but not so much that the last of them
/// are hardly watched.
static int64_t pause_ms(const Lh__HuntRecord *record)
{
    int64_t live = 0;
    FOR_TARGETS (target, record)
        live += target_is_live(target);
    int64_t turns = LH_MAX(live / HUNT_NODES_AT_ONCE, HUNT_PROCESSES_PER_NODE) + 1;
    int64_t affordable_ms = hunt_duration_ms(record->hunt) / SHARE_OF_TIME_FOR_PAUSES / turns;
    return LH_MIN(LH_MIN(record->hunt->every_ms, LONGEST_PAUSE_MS), affordable_ms);
}

static void plan_orders(struct hunt *hunt, struct hunt_action *action)
{
    FOR_TARGETS (target, hunt->record) {
        if (!awaits_change(target) || !order_is_fresh(hunt, target))
            continue;
        target->shown->state = TARGET_STATE(CHANGING);
        target->looked_unix_ms = 0;
        order_stagger(hunt, target);
        target->is_in_doubt = target->needs_sweep = true;
        LH_PB_SET(target, changed_unix_ms, hunt->now_unix_ms);
        errand_add_order(hunt, action, HUNT_RAISE, target, hunt->record->hunt->sample_bytes,
                         hunt_deadline_unix_ms(hunt, target) - hunt->now_unix_ms);
    }
}

static bool has_doubt_on(const Lh__HuntRecord *record, const char *node)
{
    FOR_TARGETS (target, record)
        if (is_in_doubt(target) && target_is_on(target, node))
            return true;
    return false;
}

/// Unanswered orders use up room, so a hunt whose orders take nodes down stops spreading.
static void plan_looks(struct hunt *hunt, struct hunt_action *action)
{
    Lh__HuntRecord *record = hunt->record;
    int64_t room = HUNT_NODES_AT_ONCE - hunt_count_nodes(record, is_in_doubt);
    if (!hunt_count_nodes(record, took_order))
        room = LH_MIN(room, 1);
    FOR_TARGETS (target, record) {
        const char *node = target->shown->node;
        if (!awaits_change(target) || errand_goes_to(action, node))
            continue;
        if (!is_in_doubt(target) && (room <= 0 || has_doubt_on(record, node)))
            continue;
        int64_t due_unix_ms = LH_MAX(target->due_unix_ms, record->next_change_unix_ms);
        if (due_unix_ms > hunt->now_unix_ms) {
            action_wake_by(action, due_unix_ms);
            continue;
        }
        room -= !is_in_doubt(target);
        errand_add(hunt, action, HUNT_LOOK, node, target);
    }
}

bool raise_plan(struct hunt *hunt, struct hunt_action *action)
{
    plan_orders(hunt, action);
    if (!action->errands.count)
        plan_looks(hunt, action);
    return action->errands.count;
}

static void start_watching(struct hunt *hunt, Lh__HuntTarget *target, Lh__HuntProcess__State state,
                           const Lh__ProcessOutcome *seen)
{
    Lh__HuntRecord *record = hunt->record;
    target->shown->state = state;
    target->shown->reason = NULL;
    target->is_in_doubt = false;
    target->due_unix_ms = target->failures = 0;
    LH_PB_SET(target->shown, sample_bytes, seen->sample_bytes);
    if (!record->has_sampling_since_unix_ms) {
        LH_PB_SET(record, sampling_since_unix_ms, hunt->now_unix_ms);
        record->next_round_unix_ms = hunt->now_unix_ms + record->hunt->every_ms;
    }
}

static void confirm(struct hunt *hunt, Lh__HuntTarget *target, const Lh__ProcessOutcome *seen)
{
    const Lh__HuntProcess *shown = target->shown;
    start_watching(hunt, target, TARGET_STATE(SAMPLING), seen);
    if (seen->has_until_unix_ms)
        LH_PB_SET(target, order_until_unix_ms, seen->until_unix_ms);
    hunt->record->next_change_unix_ms = hunt->now_unix_ms + pause_ms(hunt->record);
    const char *rate = order_describe(hunt, seen->sample_bytes);
    if (shown->has_previous_sample_bytes)
        hunt_log(hunt, shown->node, "Pid %" PRId64 " now samples %s (before: %s).", shown->pid,
                 rate, order_describe(hunt, shown->previous_sample_bytes));
    else
        hunt_log(hunt, shown->node, "Attached to pid %" PRId64 ", which samples %s.", shown->pid,
                 rate);
}

static void note_gone(struct hunt *hunt, Lh__HuntTarget *target)
{
    hunt_give_up(hunt, target, TARGET_STATE(ENDED), "it no longer runs");
    hunt_log(hunt, target->shown->node, "Pid %" PRId64 " no longer runs.", target->shown->pid);
}

static bool is_dense_enough(const struct hunt *hunt, int64_t sample_bytes)
{
    return sample_bytes > 0 && sample_bytes <= hunt->record->hunt->sample_bytes;
}

/// A rate that returns after a deadline must not be lowered either.
static bool leave_if_dense(struct hunt *hunt, Lh__HuntTarget *target,
                           const Lh__ProcessOutcome *seen)
{
    bool stays_dense = is_dense_enough(hunt, order_lasting_bytes(seen));
    if (!stays_dense && !is_dense_enough(hunt, seen->sample_bytes))
        return false;
    if (target->shown->state != TARGET_STATE(UNCHANGED))
        hunt_log(hunt, target->shown->node, "Pid %" PRId64 " samples %s already, and stays so.",
                 seen->pid, order_describe(hunt, seen->sample_bytes));
    start_watching(hunt, target, TARGET_STATE(UNCHANGED), seen);
    target->shown->reason = "its own rate is as dense";
    if (!stays_dense)
        target->due_unix_ms =
            LH_MAX(seen->until_unix_ms, hunt->now_unix_ms + hunt->record->hunt->every_ms);
    return true;
}

void raise_take_look(struct hunt *hunt, const struct errand *errand)
{
    Lh__HuntTarget *target = errand->target;
    Lh__HuntProcess *shown = target->shown;
    Lh__ProcessOutcome *seen = errand_outcome(errand, shown->pid);
    if (errand->failure && shown->state == TARGET_STATE(CHOSEN)) {
        FOR_TARGETS (other, hunt->record)
            if (other->shown->state == TARGET_STATE(CHOSEN) && target_is_on(other, errand->node))
                hunt_give_up(hunt, other, TARGET_STATE(MISSING), errand->failure);
        return;
    }
    // Whether a death is the order's doing is for the store to say, which may lag a moment.
    if (errand->failure || (!seen && is_in_doubt(target) && target->failures < 3)) {
        hunt_retry_later(hunt, target);
        return;
    }
    if (!seen) {
        note_gone(hunt, target);
        return;
    }
    if (is_in_doubt(target) && order_is_ours(hunt, target, seen)) {
        confirm(hunt, target, seen);
        return;
    }
    const Lh__HuntTarget *parent = order_find_parent(hunt, errand->node, seen);
    if (parent) {
        order_inherit(target, parent, seen);
        start_watching(hunt, target, TARGET_STATE(SAMPLING), seen);
        hunt_log(hunt, shown->node, "Pid %" PRId64 " has the rate from its parent.", shown->pid);
        return;
    }
    target->before = seen;
    shown->has_previous_sample_bytes = seen->has_sample_bytes;
    shown->previous_sample_bytes = seen->sample_bytes;
    if (!leave_if_dense(hunt, target, seen))
        target->looked_unix_ms = hunt->now_unix_ms;
}

/// One that samples already is still worth watching.
static void note_refusal(struct hunt *hunt, Lh__HuntTarget *target, const Lh__ProcessOutcome *seen)
{
    Lh__HuntProcess *shown = target->shown;
    const char *reason = seen->reason ? seen->reason : "it gave no reason";
    target->is_in_doubt = false;
    if (seen->sample_bytes <= 0) {
        hunt_give_up(hunt, target, TARGET_STATE(REFUSED), reason);
        hunt_warn(hunt, shown->node, "Refused pid %" PRId64 ": %s.", shown->pid, reason);
        return;
    }
    start_watching(hunt, target, TARGET_STATE(UNCHANGED), seen);
    shown->reason = hunt_text(hunt, "%s", reason);
    hunt_warn(hunt, shown->node, "Pid %" PRId64 " goes on sampling %s: %s.", shown->pid,
              order_describe(hunt, seen->sample_bytes), reason);
}

void raise_take_answer(struct hunt *hunt, const struct errand *errand)
{
    Lh__HuntTarget *target = errand->target;
    const Lh__ProcessOutcome *seen = errand_outcome(errand, target->shown->pid);
    if (errand->failure) {
        hunt_retry_later(hunt, target);
        hunt->record->next_change_unix_ms = hunt->now_unix_ms + pause_ms(hunt->record);
    } else if (!seen) {
        note_gone(hunt, target);
    } else if (seen->outcome == LH__OUTCOME__REFUSED) {
        note_refusal(hunt, target, seen);
    } else {
        confirm(hunt, target, seen);
    }
}
