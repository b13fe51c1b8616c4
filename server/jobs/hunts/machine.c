#include "server/jobs/hunts/machine.h"

#include "base/text.h"
#include "base/units.h"
#include "proto/control.h"
#include "proto/why.h"
#include "server/jobs/hunts/choose.h"
#include "server/jobs/hunts/graphs.h"
#include "server/jobs/hunts/put_back.h"
#include "server/jobs/hunts/raise.h"
#include "server/jobs/hunts/recordings.h"
#include "server/jobs/hunts/report.h"
#include "server/jobs/hunts/verdict.h"

#define LONGEST_HUNT_MS (30 * LH_DAY_MS)

enum {
    USUAL_HUNT_MS = 6 * LH_HOUR_MS,
    USUAL_EVERY_MS = 5 * LH_MINUTE_MS,
    USUAL_LEAST_ROUNDS = 32,
    SHORTEST_EVERY_MS = 100,
    USUAL_SAMPLE_BYTES = 64 << 10,
    DEATH_WATCH_MS = 2 * LH_SECOND_MS,
    /// The report waits this long for nodes that are away, as all are just after a restart.
    ENDING_PATIENCE_MS = 5 * LH_SECOND_MS,
};

static int64_t duration_of(const Lh__HuntStartQuery *query)
{
    return query->has_for_ms ? query->for_ms : USUAL_HUNT_MS;
}

/// Any other kind than managed is a native hunt, which covers them all.
static struct lh_error *check_kind(const Lh__HuntStartQuery *query)
{
    bool is_managed = query->kind == LH__KIND__MANAGED;
    if (is_managed && query->has_sample_bytes)
        return lh_error_new(LH_USAGE, "--sample-bytes does not go with --kind managed");
    if (!is_managed && query->has_max_pause_ms)
        return lh_error_new(LH_USAGE, "--max-pause goes with --kind managed");
    return query->has_max_pause_ms ? lh_max_pause_check(query->max_pause_ms) : NULL;
}

struct lh_error *hunt_check_query(const Lh__HuntStartQuery *query)
{
    int64_t for_ms = duration_of(query);
    if (query->select->has_since_unix_ms || query->select->has_until_unix_ms)
        return lh_error_new(LH_USAGE, "a hunt starts now; use --for, not --since or --until");
    if (query->has_nodes && query->has_share_of_nodes)
        return lh_error_new(LH_USAGE, "--nodes is a count or a share, not both");
    if (query->has_nodes && (query->nodes < 1 || query->nodes > HUNT_MOST_NODES))
        return lh_error_new(LH_USAGE, "--nodes must be from 1 to %d, or a share such as 10%%",
                            HUNT_MOST_NODES);
    if (query->has_share_of_nodes && !(query->share_of_nodes > 0 && query->share_of_nodes <= 1))
        return lh_error_new(LH_USAGE, "a share for --nodes must be above 0%% and at most 100%%");
    if (for_ms < LH_SECOND_MS || for_ms > LONGEST_HUNT_MS)
        return lh_error_new(LH_USAGE, "--for must be from 1 s to %s",
                            lh_format_duration(LONGEST_HUNT_MS).text);
    if (query->has_every_ms && (query->every_ms < SHORTEST_EVERY_MS || query->every_ms > for_ms))
        return lh_error_new(LH_USAGE, "--every must be from %d ms to the hunt's length, %s",
                            SHORTEST_EVERY_MS, lh_format_duration(for_ms).text);
    if (query->has_sample_bytes)
        LH_TRY(lh_error_wrap(lh_sample_bytes_check(query->sample_bytes), "--sample-bytes"));
    return check_kind(query);
}

struct lh_error *hunt_create(struct hunt *hunt, const Lh__HuntStartQuery *query, const char *id,
                             const char *started_by)
{
    int64_t for_ms = duration_of(query);
    Lh__HuntRecord *record = hunt->record = hunt_new(hunt, &lh__hunt_record__descriptor);
    Lh__Hunt *shown = hunt_new(hunt, &lh__hunt__descriptor);
    LH_TRY_ALLOC(record && shown);
    record->hunt = shown;
    record->has_nodes = query->has_nodes;
    record->nodes = query->nodes;
    record->has_share_of_nodes = query->has_share_of_nodes;
    record->share_of_nodes = query->share_of_nodes;
    record->wants_survey = true;
    shown->id = (char *)id;
    shown->select = query->select;
    shown->service = query->select->service;
    shown->started_by = (char *)started_by;
    shown->cause = query->cause;
    shown->started_unix_ms = hunt->now_unix_ms;
    shown->until_unix_ms = hunt->now_unix_ms + for_ms;
    int64_t usual_ms = LH_MAX(LH_MIN(USUAL_EVERY_MS, for_ms / USUAL_LEAST_ROUNDS), LH_SECOND_MS);
    shown->every_ms = query->has_every_ms ? query->every_ms : usual_ms;
    shown->sample_bytes = query->has_sample_bytes ? query->sample_bytes : USUAL_SAMPLE_BYTES;
    if (query->kind == LH__KIND__MANAGED) {
        shown->sample_bytes = 0;
        LH_PB_SET(shown, kind, LH__KIND__MANAGED);
        LH_PB_SET(shown, max_pause_ms,
                  query->has_max_pause_ms ? query->max_pause_ms : LH_WHY_USUAL_PAUSE_MS);
    }
    report_refresh(hunt);
    return hunt->lacks_memory ? lh_error_no_memory() : NULL;
}

Lh__Selection hunt_selection(const Lh__Hunt *shown)
{
    Lh__Selection select = *shown->select;
    select.service = shown->service;
    return select;
}

static bool selects_the_same(const Lh__Selection *a, const Lh__Selection *b)
{
    bool is_same = lh_text_equal(a->service, b->service) && lh_text_equal(a->node, b->node) &&
                   lh_text_equal(a->version, b->version) && a->has_pid == b->has_pid &&
                   a->pid == b->pid && a->n_labels == b->n_labels;
    for (size_t i = 0; is_same && i < a->n_labels; i++)
        is_same = lh_text_equal(a->labels[i], b->labels[i]);
    return is_same;
}

bool hunt_is_on(const Lh__Hunt *shown, const Lh__Selection *select)
{
    Lh__Selection narrowed = hunt_selection(shown);
    return selects_the_same(shown->select, select) || selects_the_same(&narrowed, select);
}

static bool plan_round(struct hunt *hunt, struct hunt_action *action)
{
    hunt->record->next_round_unix_ms = hunt->now_unix_ms + hunt->record->hunt->every_ms;
    if (hunt_is_managed(hunt->record->hunt)) {
        graphs_begin_round(hunt);
        return graphs_plan(hunt, action);
    }
    FOR_TARGETS (target, hunt->record)
        if (target_is_watched(target))
            errand_add(hunt, action, HUNT_SNAPSHOT, target->shown->node, NULL);
    return action->errands.count;
}

/// Errands name the hunt's service, so it changes only when nothing is owed to the former.
static bool plan_moving_on(struct hunt *hunt, struct hunt_action *action)
{
    if (put_back_plan(hunt, action))
        return true;
    if (action->due_unix_ms == INT64_MAX) {
        survey_take_up_next(hunt);
        return false;
    }
    action_wake_by(action, hunt->record->hunt->until_unix_ms);
    return true;
}

/// False once the hunt has begun to end.
static bool plan_sampling(struct hunt *hunt, struct hunt_action *action)
{
    Lh__HuntRecord *record = hunt->record;
    const Lh__Hunt *shown = record->hunt;
    if (hunt->now_unix_ms >= shown->until_unix_ms) {
        bool is_first = !record->had_last_round;
        record->had_last_round = true;
        // A managed hunt has no last round, which might pause a process twice in a row.
        if (is_first && !hunt_is_managed(shown) && plan_round(hunt, action))
            return true;
        // Judged afterwards, the report would say that sampling is off and how to turn it on.
        if (record->wants_verdict) {
            action->deed = HUNT_JUDGE;
            return true;
        }
        hunt_begin_ending(hunt, HUNT_ENDING(TIME_UP),
                          hunt_text(hunt, "Its time was up after %s.",
                                    lh_format_duration(hunt_duration_ms(shown)).text));
        return false;
    }
    if (record->is_moving_on && plan_moving_on(hunt, action))
        return true;
    if ((hunt_is_managed(shown) ? graphs_plan : raise_plan)(hunt, action))
        return true;
    if (record->wants_verdict) {
        action->deed = HUNT_JUDGE;
        return true;
    }
    bool wants_survey = record->wants_survey && record->next_survey_unix_ms <= hunt->now_unix_ms;
    // Recordings fill the time between rounds, so they must leave some to a survey.
    if (wants_survey && record->recordings_left) {
        action->deed = HUNT_SURVEY;
        return true;
    }
    if (recordings_plan(hunt, action))
        return true;
    bool has_rounds = record->has_sampling_since_unix_ms;
    if (has_rounds && record->next_round_unix_ms <= hunt->now_unix_ms && plan_round(hunt, action))
        return true;
    if (wants_survey) {
        action->deed = HUNT_SURVEY;
        return true;
    }
    action_wake_by(action, LH_MIN(shown->until_unix_ms, hunt->now_unix_ms + DEATH_WATCH_MS));
    action_wake_by(action, has_rounds ? record->next_round_unix_ms : INT64_MAX);
    action_wake_by(action, record->wants_survey ? record->next_survey_unix_ms : INT64_MAX);
    return true;
}

static void plan_ending(struct hunt *hunt, struct hunt_action *action)
{
    Lh__HuntRecord *record = hunt->record;
    Lh__Hunt *shown = record->hunt;
    if (put_back_plan(hunt, action))
        return;
    bool is_all_back = action->due_unix_ms == INT64_MAX;
    if (shown->state == HUNT_STATE(ENDING)) {
        // A firm verdict stands. Any other end may have brought news, such as a dead one's heap.
        if (record->has_sampling_since_unix_ms && shown->ending != HUNT_ENDING(FIRM) &&
            !record->had_last_verdict) {
            action->deed = HUNT_JUDGE;
            return;
        }
        int64_t patience_unix_ms = record->ending_since_unix_ms + ENDING_PATIENCE_MS;
        if (!is_all_back && hunt->now_unix_ms < patience_unix_ms) {
            action_wake_by(action, patience_unix_ms);
            return;
        }
        shown->state = HUNT_STATE(ENDED);
        LH_PB_SET(shown, ended_unix_ms, hunt->now_unix_ms);
    }
    if (is_all_back)
        action->deed = HUNT_REST;
}

struct hunt_action hunt_plan(struct hunt *hunt, const struct hunt_news *news)
{
    const Lh__Hunt *shown = hunt->record->hunt;
    struct hunt_action action = {.deed = HUNT_WAIT, .due_unix_ms = INT64_MAX};
    if (!shown->has_ending)
        deaths_review(hunt, &news->lives);
    if (!shown->has_ending && news->stopped_by)
        hunt_begin_ending(hunt, HUNT_ENDING(STOPPED),
                          hunt_text(hunt, "Stopped by %s.", news->stopped_by));
    if (shown->has_ending || !plan_sampling(hunt, &action))
        plan_ending(hunt, &action);
    report_refresh(hunt);
    return action;
}

void hunt_take_survey(struct hunt *hunt, const struct hunt_survey *survey)
{
    Lh__Hunt *shown = hunt->record->hunt;
    hunt->record->surveys++;
    if (!shown->service && survey->candidates.count)
        shown->service = hunt_text(hunt, "%s", survey->candidates.items[0].shown->service);
    if (shown->service || shown->select->has_pid)
        choose_targets(hunt, survey);
    else
        survey_choose_service(hunt, survey->triage);
    report_refresh(hunt);
}

static void close_round(struct hunt *hunt)
{
    Lh__HuntRecord *record = hunt->record;
    record->wants_verdict = false;
    record->had_last_verdict = record->hunt->has_ending || record->had_last_round;
    // Rounds that take longer than --every must leave time for the rest.
    record->next_round_unix_ms =
        LH_MAX(record->next_round_unix_ms, hunt->now_unix_ms + record->hunt->every_ms / 2);
}

void hunt_take_verdict(struct hunt *hunt, Lh__LeaksReply *leaks)
{
    close_round(hunt);
    if (hunt_is_managed(hunt->record->hunt))
        recordings_allow(hunt);
    verdict_take(hunt, leaks);
    report_refresh(hunt);
}

void hunt_take_failure(struct hunt *hunt, const struct hunt_action *action, const char *reason)
{
    if (action->deed == HUNT_JUDGE) {
        close_round(hunt);
        hunt_warn(hunt, NULL, "Could not judge the snapshots: %s.", reason);
    } else {
        hunt->record->next_survey_unix_ms = hunt->now_unix_ms + hunt->record->hunt->every_ms;
        hunt_warn(hunt, NULL, "Could not read the counters: %s.", reason);
    }
}

void hunt_take_answers(struct hunt *hunt, const struct hunt_action *action)
{
    static void (*const takers[])(struct hunt *, const struct errand *) = {
        [HUNT_LOOK] = raise_take_look,      [HUNT_RAISE] = raise_take_answer,
        [HUNT_GRAPH] = graphs_take_answer,  [HUNT_RECORD] = recordings_take_answer,
        [HUNT_SWEEP] = put_back_take_sweep, [HUNT_PUT_BACK] = put_back_take_answer,
    };
    bool has_answer = false;
    for (size_t i = 0; i < action->errands.count; i++) {
        const struct errand *errand = &action->errands.items[i];
        hunt_note_missing(hunt, errand->node, errand->failure);
        has_answer |= !errand->failure;
        if (takers[action->deed])
            takers[action->deed](hunt, errand);
    }
    // The same snapshots judged again would pass for a verdict that holds.
    if (action->deed == HUNT_SNAPSHOT && has_answer) {
        hunt->record->hunt->rounds++;
        hunt->record->wants_verdict = true;
    }
    report_refresh(hunt);
}
