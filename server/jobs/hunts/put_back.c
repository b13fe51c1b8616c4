#include "server/jobs/hunts/put_back.h"

#include <inttypes.h>

#include "server/jobs/hunts/orders.h"

enum {
    ORDERS_AT_ONCE_ON_A_NODE = 32, // an agent queues 64
    SWEEPS_WITHOUT_PAUSE = 8,
};

static size_t count_errands_to(const struct hunt_action *action, const char *node)
{
    size_t count = 0;
    for (size_t i = 0; i < action->errands.count; i++)
        count += strcmp(action->errands.items[i].node, node) == 0;
    return count;
}

static void plan_orders(struct hunt *hunt, struct hunt_action *action)
{
    FOR_TARGETS (target, hunt->record) {
        if (target->shown->state != TARGET_STATE(PUTTING_BACK) || !order_is_fresh(hunt, target) ||
            count_errands_to(action, target->shown->node) == ORDERS_AT_ONCE_ON_A_NODE)
            continue;
        struct order wanted = order_without_hunt(hunt, target);
        int64_t for_ms = wanted.until_unix_ms - order_skew_ms(hunt, target) - hunt->now_unix_ms;
        target->looked_unix_ms = 0;
        errand_add_order(hunt, action, HUNT_PUT_BACK, target, wanted.sample_bytes,
                         wanted.until_unix_ms ? for_ms : 0);
    }
}

bool put_back_plan(struct hunt *hunt, struct hunt_action *action)
{
    plan_orders(hunt, action);
    if (action->errands.count)
        return true;
    FOR_TARGETS (target, hunt->record) {
        if (target->needs_sweep && target->due_unix_ms <= hunt->now_unix_ms)
            errand_add(hunt, action, HUNT_SWEEP, target->shown->node, NULL);
        else if (target->needs_sweep)
            action_wake_by(action, target->due_unix_ms);
    }
    return action->errands.count;
}

static void settle(Lh__HuntTarget *target, Lh__HuntProcess__State state, char *reason)
{
    target->shown->state = state;
    target->shown->reason = reason;
    target->is_in_doubt = false;
}

static bool was_refused(const Lh__HuntTarget *target)
{
    return !target->is_in_doubt && !target->has_order_until_unix_ms;
}

static void try_later(struct hunt *hunt, const char *node, const char *reason)
{
    FOR_TARGETS (target, hunt->record) {
        if (!target->needs_sweep || !target_is_on(target, node))
            continue;
        bool has_run_out = hunt->now_unix_ms > hunt_deadline_unix_ms(hunt, target);
        bool is_owed = target->shown->state == TARGET_STATE(PUTTING_BACK);
        if (was_refused(target) && !is_owed) {
            target->needs_sweep = false;
        } else if (has_run_out && !(is_owed && order_without_hunt(hunt, target).until_unix_ms)) {
            target->needs_sweep = false;
            if (is_owed)
                settle(target, TARGET_STATE(PUT_BACK), "by its deadline, without word of its node");
        } else {
            hunt_retry_later(hunt, target);
            if (is_owed)
                target->shown->reason = hunt_text(hunt, "%s", reason);
        }
    }
}

/// The probe has fallen back by itself, which loses an earlier order that had longer to run.
static bool has_lapsed(const struct hunt *hunt, const Lh__HuntTarget *target,
                       const Lh__ProcessOutcome *seen)
{
    return hunt->now_unix_ms >= hunt_deadline_unix_ms(hunt, target) - LH_SECOND_MS &&
           seen->has_sample_bytes &&
           order_is(seen, (struct order){.sample_bytes = order_lasting_bytes(target->before)});
}

static bool needs_order(struct hunt *hunt, Lh__HuntTarget *target, const Lh__ProcessOutcome *seen)
{
    const Lh__HuntProcess *shown = target->shown;
    if (order_is_ours(hunt, target, seen)) {
        LH_PB_SET(target, order_until_unix_ms, seen->until_unix_ms);
        return true;
    }
    if (shown->state != TARGET_STATE(PUTTING_BACK))
        return false;
    if (order_is(seen, order_without_hunt(hunt, target))) {
        // An unanswered order may still wait on the node, and this one will follow it.
        if (target->is_in_doubt)
            return true;
        settle(target, TARGET_STATE(PUT_BACK), NULL);
        hunt_log(hunt, shown->node, "Pid %" PRId64 " is as it was (%s).", shown->pid,
                 order_describe(hunt, seen->sample_bytes));
        return false;
    }
    if (has_lapsed(hunt, target, seen))
        return true;
    settle(target, TARGET_STATE(TAKEN_OVER), "its rate was changed during the hunt");
    hunt_log(hunt, shown->node, "Pid %" PRId64 " was changed by someone else, and stays so (%s).",
             shown->pid, order_describe(hunt, seen->sample_bytes));
    return false;
}

static Lh__HuntTarget *find_or_adopt(struct hunt *hunt, const char *node,
                                     const Lh__ProcessOutcome *seen)
{
    Lh__HuntTarget *child = NULL;
    FOR_TARGETS (target, hunt->record) {
        if (target->shown->pid != seen->pid || !target_is_on(target, node) ||
            target->shown->state == TARGET_STATE(ENDED))
            continue;
        if (target->needs_sweep)
            return target;
        child = target;
    }
    const Lh__HuntTarget *parent = order_find_parent(hunt, node, seen);
    if (!parent || (!child && !(child = hunt_add_target(hunt, node, seen->pid))))
        return NULL;
    order_inherit(child, parent, seen);
    return child;
}

void put_back_take_sweep(struct hunt *hunt, const struct errand *errand)
{
    if (errand->failure) {
        try_later(hunt, errand->node, errand->failure);
        return;
    }
    bool is_clean = true;
    for (size_t i = 0; i < errand->process_count; i++) {
        Lh__HuntTarget *target = find_or_adopt(hunt, errand->node, errand->processes[i]);
        if (target && needs_order(hunt, target, errand->processes[i])) {
            target->shown->state = TARGET_STATE(PUTTING_BACK);
            target->looked_unix_ms = hunt->now_unix_ms;
            is_clean = false;
        }
    }
    FOR_TARGETS (target, hunt->record) {
        if (!target->needs_sweep || !target_is_on(target, errand->node))
            continue;
        if (target->shown->state == TARGET_STATE(PUTTING_BACK) &&
            !errand_outcome(errand, target->shown->pid))
            settle(target, TARGET_STATE(ENDED), "it no longer runs");
        target->needs_sweep = !is_clean;
        // A program that forks faster than it is swept must not keep the job busy.
        bool is_tiring = ++target->sweeps > SWEEPS_WITHOUT_PAUSE;
        target->due_unix_ms = is_tiring ? hunt->now_unix_ms + LH_MINUTE_MS : 0;
        if (is_tiring && hunt->now_unix_ms > hunt_deadline_unix_ms(hunt, target) + LH_HOUR_MS)
            target->needs_sweep = false;
    }
}

void put_back_take_answer(struct hunt *hunt, const struct errand *errand)
{
    Lh__HuntTarget *target = errand->target;
    const Lh__HuntProcess *shown = target->shown;
    const Lh__ProcessOutcome *seen = errand_outcome(errand, shown->pid);
    const char *reason = errand->failure;
    if (seen && seen->outcome == LH__OUTCOME__REFUSED) {
        reason = seen->reason ? seen->reason : "it gave no reason";
        if (!shown->reason || strcmp(shown->reason, reason) != 0)
            hunt_warn(hunt, shown->node, "Refused to put pid %" PRId64 " back: %s.", shown->pid,
                      reason);
    }
    if (reason) {
        try_later(hunt, errand->node, reason);
        return;
    }
    // With no outcome it has ended or never got the probe, which the next sweep tells apart.
    target->is_in_doubt = false;
    if (!seen)
        return;
    settle(target, TARGET_STATE(PUT_BACK), NULL);
    hunt_log(hunt, shown->node, "Put pid %" PRId64 " back (%s).", shown->pid,
             order_describe(hunt, seen->sample_bytes));
}
