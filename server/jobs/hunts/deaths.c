#include "server/jobs/hunts/deaths.h"

#include <inttypes.h>

#include "base/text.h"
#include "server/jobs/hunts/orders.h"

enum { MOST_ENDED_KEPT = 100, AFTER_GRAPH_MS = 10 * LH_SECOND_MS };

/// It left by itself or was asked to. A shell or a JVM turns the request into 128 + the signal.
static const char *const orderly_ends[] = {
    "exit",
    "exec",
    "killed by SIGTERM",
    "killed by SIGINT",
    "killed by SIGHUP",
    "killed by SIGQUIT",
    "exit status 129",
    "exit status 130",
    "exit status 143",
};

static const char *const crashes[] = {
    "killed by SIGSEGV", "killed by SIGABRT", "killed by SIGBUS",  "killed by SIGILL",
    "killed by SIGFPE",  "killed by SIGSYS",  "killed by SIGTRAP",
};

static bool is_among(const char *reason, const char *const *reasons, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lh_text_equal(reason, reasons[i]))
            return true;
    return false;
}

static int64_t since_change_ms(const struct hunt *hunt, const Lh__HuntTarget *target,
                               int64_t node_unix_ms)
{
    return node_unix_ms - order_skew_ms(hunt, target) - target->changed_unix_ms;
}

/// An OOM kill of a process that grows is what the hunt was called for, and its last heap survives.
/// One of a level process, or right after the change, may be the hunt's own doing.
static bool is_unexpected(const struct hunt *hunt, const Lh__HuntTarget *target,
                          const Lh__Process *dead)
{
    if (is_among(dead->exit_reason, orderly_ends, LH_COUNT(orderly_ends)))
        return false;
    // A graph leaves nothing behind, but its buffer or its pause may be the last straw.
    const Lh__Hunt *shown = hunt->record->hunt;
    if (hunt_is_managed(shown))
        return target->has_changed_unix_ms && since_change_ms(hunt, target, dead->ended_unix_ms) <
                                                  shown->max_pause_ms + AFTER_GRAPH_MS;
    if (!target->needs_sweep)
        return false;
    bool is_soon = since_change_ms(hunt, target, dead->ended_unix_ms) <
                   LH_MIN(hunt->record->hunt->every_ms, LH_MINUTE_MS);
    // A refusal may follow an attach that got half way.
    if (!target->is_in_doubt && !target->has_order_until_unix_ms)
        return is_soon;
    if (dead->exit_reason && lh_text_ends_with(dead->exit_reason, "OOM kill"))
        return is_soon || target->shown->role == TARGET_ROLE(COMPARISON);
    return true;
}

/// An attach replaces a process's record by a later one, and an exec adds another after that.
static const Lh__Process *find_life(const Lh__HuntTarget *target, const hunt_lives *lives)
{
    const struct hunt_life *found = NULL;
    for (size_t i = 0; i < lives->count; i++) {
        const struct hunt_life *life = &lives->items[i];
        if (life->shown->pid == target->shown->pid && life->id >= target->process_id &&
            target_is_on(target, life->shown->node) && (!found || life->id < found->id))
            found = life;
    }
    return found ? found->shown : NULL;
}

static const char *reason_of(const Lh__Process *dead)
{
    return dead->exit_reason ? dead->exit_reason : "no clean exit, and its node cannot tell why";
}

static void halt(struct hunt *hunt, const Lh__Process *dead, const char *relation)
{
    hunt_begin_ending(hunt, HUNT_ENDING(HALTED),
                      hunt_text(hunt, "Halted: pid %" PRId64 " on %s, %s, died (%s).", dead->pid,
                                dead->node, relation, reason_of(dead)));
}

static void review_target(struct hunt *hunt, Lh__HuntTarget *target, const hunt_lives *lives)
{
    // A look may find a process gone before the store knows how it went.
    if (target->end_is_known)
        return;
    const Lh__Process *dead = find_life(target, lives);
    if (!dead || !dead->has_ended_unix_ms)
        return;
    bool halts = is_unexpected(hunt, target, dead);
    target->end_is_known = true;
    if (target->shown->state == TARGET_STATE(REFUSED) && !halts)
        return;
    target->shown->state = TARGET_STATE(ENDED);
    target->shown->reason = hunt_text(hunt, "%s", reason_of(dead));
    hunt->record->wants_survey = true;
    (halts ? hunt_warn : hunt_log)(hunt, dead->node, "Pid %" PRId64 " ended: %s.", dead->pid,
                                   reason_of(dead));
    if (halts)
        halt(hunt, dead, "which the hunt had touched");
}

/// A node does not report parents, but in a service that had no probe only a child can have one.
static bool is_crashed_child(const struct hunt *hunt, const Lh__Process *process)
{
    if (process->gap == LH__GAP__NO_PROBE ||
        !is_among(process->exit_reason, crashes, LH_COUNT(crashes)))
        return false;
    FOR_TARGETS (target, hunt->record)
        if (target->has_order_until_unix_ms && target->shown->previous_sample_bytes == 0 &&
            target_is_on(target, process->node) &&
            since_change_ms(hunt, target, process->started_unix_ms) >= 0)
            return true;
    return false;
}

static bool has_stand_in(const Lh__HuntRecord *record, const Lh__HuntTarget *ended)
{
    if (!ended->needs_sweep)
        return true;
    FOR_TARGETS (other, record)
        if (other != ended && other->has_order_until_unix_ms &&
            other->stagger_ms == ended->stagger_ms && target_is_on(other, ended->shown->node) &&
            order_lasting_bytes(other->before) == order_lasting_bytes(ended->before))
            return true;
    return false;
}

/// Workers that are recycled all day must not fill the record. One is kept while it alone leads to
/// the children on its node.
static void forget_oldest(Lh__HuntRecord *record)
{
    size_t ended = 0;
    for (size_t i = record->n_targets; i-- > 0;)
        if (record->targets[i]->shown->state == TARGET_STATE(ENDED) && ++ended > MOST_ENDED_KEPT &&
            has_stand_in(record, record->targets[i]))
            hunt_remove((void *)record->targets, &record->n_targets, i);
}

void deaths_review(struct hunt *hunt, const hunt_lives *lives)
{
    FOR_TARGETS (target, hunt->record)
        review_target(hunt, target, lives);
    for (size_t i = 0; i < lives->count && !hunt->record->hunt->has_ending; i++)
        if (is_crashed_child(hunt, lives->items[i].shown))
            halt(hunt, lives->items[i].shown, "a child of one that the hunt had touched");
    forget_oldest(hunt->record);
}
