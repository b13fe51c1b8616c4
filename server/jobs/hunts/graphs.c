#include "server/jobs/hunts/graphs.h"

#include <inttypes.h>

#include "proto/why.h"

enum {
    /// After a pause, the next round waits this many times as long.
    REST_FOR_PAUSE = 20,
    /// One that has given a graph is given up after so many refusals in a row.
    MOST_REFUSALS = 3,
    LONGEST_BELIEVED_PAUSE_MS = LH_HOUR_MS,
};

void graphs_begin_round(struct hunt *hunt)
{
    FOR_TARGETS (target, hunt->record)
        LH_PB_SET(target, owes_graph, target_is_watched(target));
}

/// Most of a service must go on serving, and the first graph shows what one does to it.
static size_t nodes_at_once(const Lh__HuntRecord *record)
{
    if (!record->has_sampling_since_unix_ms)
        return 1;
    return (size_t)LH_MAX(LH_MIN(record->hunt->nodes_total / 3, HUNT_NODES_AT_ONCE), 1);
}

bool graphs_plan(struct hunt *hunt, struct hunt_action *action)
{
    Lh__HuntRecord *record = hunt->record;
    FOR_TARGETS (target, record) {
        bool owes = target->shown->state == TARGET_STATE(CHOSEN) ||
                    (target->owes_graph && target_is_watched(target));
        if (!owes || action->errands.count == nodes_at_once(record) ||
            errand_goes_to(action, target->shown->node))
            continue;
        LH_PB_SET(target, changed_unix_ms, hunt->now_unix_ms);
        errand_add_graph(hunt, action, target);
    }
    if (action->errands.count)
        return true;
    if (record->round_has_graph) {
        record->round_has_graph = false;
        record->hunt->rounds++;
        record->wants_verdict = true;
    }
    return false;
}

static void note_graph(struct hunt *hunt, Lh__HuntTarget *target, int64_t pause_us)
{
    Lh__HuntRecord *record = hunt->record;
    Lh__HuntProcess *shown = target->shown;
    pause_us = LH_MAX(LH_MIN(pause_us, LONGEST_BELIEVED_PAUSE_MS * INT64_C(1000)), 0);
    if (!shown->graphs || pause_us > 2 * shown->longest_pause_us)
        hunt_log(hunt, shown->node, "Pid %" PRId64 " paused for %s to give its types.", shown->pid,
                 lh_format_pause(pause_us).text);
    shown->state = TARGET_STATE(WATCHED);
    shown->reason = NULL;
    target->failures = 0;
    LH_PB_SET(shown, graphs, shown->graphs + 1);
    LH_PB_SET(shown, total_pause_us, shown->total_pause_us + pause_us);
    LH_PB_SET(shown, longest_pause_us, LH_MAX(shown->longest_pause_us, pause_us));
    if (!record->has_sampling_since_unix_ms) {
        LH_PB_SET(record, sampling_since_unix_ms, hunt->now_unix_ms);
        record->next_round_unix_ms = hunt->now_unix_ms + record->hunt->every_ms;
        LH_PB_SET(record, round_has_graph, true);
    }
    // A latecomer's first graph makes no round: the others would be judged on the same snapshots.
    if (target->owes_graph)
        LH_PB_SET(record, round_has_graph, true);
    record->next_round_unix_ms =
        LH_MAX(record->next_round_unix_ms, hunt->now_unix_ms + pause_us * REST_FOR_PAUSE / 1000);
}

static void note_refusal(struct hunt *hunt, Lh__HuntTarget *target, const char *reason)
{
    hunt_warn(hunt, target->shown->node, "Refused pid %" PRId64 ": %s.", target->shown->pid,
              reason);
    if (target->shown->graphs && ++target->failures < MOST_REFUSALS)
        target->shown->reason = hunt_text(hunt, "%s", reason);
    else
        hunt_give_up(hunt, target, TARGET_STATE(REFUSED), reason);
}

void graphs_take_answer(struct hunt *hunt, const struct errand *errand)
{
    Lh__HuntTarget *target = errand->target;
    const Lh__ProcessOutcome *refused = errand_outcome(errand, target->shown->pid);
    if (errand->failure) {
        FOR_TARGETS (other, hunt->record) {
            if (!target_is_on(other, errand->node))
                continue;
            other->owes_graph = false;
            if (other->shown->state == TARGET_STATE(CHOSEN))
                hunt_give_up(hunt, other, TARGET_STATE(MISSING), errand->failure);
        }
    } else if (errand->refusal) {
        note_refusal(hunt, target, errand->refusal);
    } else if (errand->result->n_taken) {
        note_graph(hunt, target, errand->result->taken[0]->pause_us);
    } else {
        note_refusal(hunt, target,
                     refused && refused->reason ? refused->reason
                                                : "it is not .NET, or no longer runs");
    }
    target->owes_graph = false;
}
