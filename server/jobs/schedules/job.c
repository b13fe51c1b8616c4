#include "server/jobs/schedules/job.h"

#include "base/log.h"
#include "base/zone/zone_files.h"
#include "server/jobs/notify/enqueue.h"
#include "server/jobs/schedules/event.h"
#include "server/jobs/schedules/record.h"
#include "server/jobs/schedules/run.h"
#include "server/store/nodes.h"

enum { MOST_ATTEMPTS = 5 };

#define LOOK_AT_CLOCK_MS (10 * LH_SECOND_MS)
#define REDIAL_PATIENCE_MS (40 * LH_SECOND_MS) // agents dial at least every 30 s

struct lh_error *schedules_add_default(struct store *store, int64_t now_unix_ms)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    bool is_first;
    LH_TRY(store_claim_default_schedule(&tx, &is_first));
    if (!is_first)
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Selection everything = LH__SELECTION__INIT;
    Lh__Schedule schedule = LH__SCHEDULE__INIT;
    schedule.name = "daily";
    schedule.select = &everything;
    schedule.cron = "0 3 * * *";
    schedule.daily = "03:00";
    schedule.zone = (char *)lh_zone_local_name(&arena);
    schedule.created_by = "leakhound";
    schedule.created_unix_ms = now_unix_ms;
    // A server has nothing to report in its first hour, and that of `run` seldom lives longer.
    struct timetable_state state = {now_unix_ms, {{now_unix_ms, now_unix_ms + LH_HOUR_MS}}, 1};
    LH_TRY(record_save(&tx, &schedule, &state));
    return transaction_commit(&tx);
}

/// Without `writes` it only finds whether there is something to write.
static struct lh_error *advance_all(struct store *store, bool writes, int64_t now_unix_ms,
                                    int64_t *next_unix_ms, bool *is_changed)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(writes ? store_begin_write(store, &tx) : store_begin_read(store, &tx));
    stored_schedules all = {0};
    LH_TRY(store_list_schedules(&tx, &arena, &all));
    for (size_t i = 0; i < all.count; i++) {
        Lh__Schedule *schedule = all.items[i]->schedule;
        struct timetable timetable;
        struct lh_error *unreadable = record_timetable(&arena, schedule, &timetable);
        if (unreadable) {
            // `schedule list` shows why, and the run is made up once the zone's file is back.
            lh_log_error(LH_LOG_DEBUG, unreadable, "the schedule %s waits", schedule->name);
            continue;
        }
        struct timetable_state state = record_state(all.items[i]);
        struct timetable_step step = timetable_advance(&timetable, &state, now_unix_ms);
        int64_t due_unix_ms = timetable_next(&timetable, &state);
        *next_unix_ms = LH_MIN(*next_unix_ms, due_unix_ms);
        *is_changed |= step.is_changed;
        if (writes && step.is_changed)
            LH_TRY(record_save(&tx, schedule, &state));
        struct pending_run run = {.schedule = schedule->name,
                                  .cause = step.is_late ? LH__SCHEDULE_REPORT__CAUSE__MADE_UP
                                                        : LH__SCHEDULE_REPORT__CAUSE__SCHEDULED,
                                  .due_unix_ms = step.due_unix_ms};
        if (writes && step.starts_run)
            LH_TRY(store_queue_run(&tx, &run));
    }
    return writes ? transaction_commit(&tx) : NULL;
}

struct attempt {
    struct pending_run run;
    Lh__StoredSchedule *stored;
    Lh__ScheduleReport *previous;
};

/// Counts it first, so that a run which kills the server is not tried for ever.
static struct lh_error *begin_attempt(struct store *store, struct lh_arena *arena,
                                      struct attempt *attempt)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    struct pending_run *run = &attempt->run;
    LH_TRY(store_next_run(&tx, arena, run));
    if (!run->id)
        return NULL;
    LH_TRY(store_find_schedule(&tx, arena, run->schedule, &attempt->stored));
    LH_TRY(store_get_baseline(&tx, arena, run->schedule, &attempt->previous));
    LH_TRY(store_set_attempts(&tx, run->id, ++run->attempts));
    return transaction_commit(&tx);
}

static struct lh_error *uncount_attempt(struct store *store, const struct pending_run *run)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(store_set_attempts(&tx, run->id, run->attempts - 1));
    return transaction_commit(&tx);
}

static struct lh_error *finish(const struct job_context *context, struct lh_arena *arena,
                               int64_t id, Lh__ScheduleReport *report)
{
    Lh__Event *event;
    LH_TRY(schedule_event(arena, report, &event));
    LH_TRY(notify_attach(arena, event, &report->base));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(context->store, &tx));
    bool was_pending;
    LH_TRY(store_finish_run(&tx, id, report, &was_pending));
    Lh__StoredSchedule *stored;
    LH_TRY(store_find_schedule(&tx, arena, report->schedule, &stored));
    if (!was_pending || !stored)
        return NULL;
    LH_PB_SET(stored->schedule, last_run_unix_ms, report->time_unix_ms);
    stored->schedule->last_report_id = report->id;
    stored->schedule->last_headline = report->headline;
    LH_TRY(store_put_schedule(&tx, stored));
    LH_TRY(notify_enqueue(&tx, event));
    LH_TRY(transaction_commit(&tx));
    runner_wake(context->runner, NOTIFY_JOB);
    return NULL;
}

static struct lh_error *begin_report(struct lh_arena *arena, const struct attempt *attempt,
                                     int64_t now_unix_ms, Lh__ScheduleReport **report)
{
    LH_TRY_ALLOC(*report = pending_run_report(arena, &attempt->run));
    LH_PB_SET(*report, time_unix_ms, now_unix_ms);
    (*report)->select = attempt->stored->schedule->select;
    return NULL;
}

/// A failure is news too: without it, silence would read as "no leaks".
static struct lh_error *give_up(const struct job_context *context, struct lh_arena *arena,
                                const struct attempt *attempt, int64_t now_unix_ms,
                                struct lh_error *cause)
{
    char *headline = lh_arena_printf(arena, "the run failed: %s", cause->message);
    lh_error_free(cause);
    LH_TRY_ALLOC(headline);
    Lh__ScheduleReport *report;
    LH_TRY(begin_report(arena, attempt, now_unix_ms, &report));
    report->state = LH__SCHEDULE_REPORT__STATE__FAILED;
    report->headline = headline;
    return finish(context, arena, attempt->run.id, report);
}

static struct lh_error *run_one(const struct job_context *context, int64_t now_unix_ms,
                                int64_t *next_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct attempt attempt = {0};
    LH_TRY(begin_attempt(context->store, &arena, &attempt));
    if (!attempt.stored)
        return NULL;
    *next_unix_ms = now_unix_ms; // others may be pending
    Lh__ScheduleReport *report;
    LH_TRY(begin_report(&arena, &attempt, now_unix_ms, &report));
    struct lh_error *err =
        attempt.run.attempts > MOST_ATTEMPTS
            ? lh_error_new(LH_FAILED, "the server died each time that it tried")
            : run_make_report(context, &arena, attempt.stored->schedule, attempt.previous, report);
    // A server that is stopping drops its agents, which the report would call missing.
    if (*context->is_stopping) {
        lh_error_free(err);
        return uncount_attempt(context->store, &attempt.run);
    }
    if (!err)
        return finish(context, &arena, attempt.run.id, report);
    if (attempt.run.attempts < MOST_ATTEMPTS)
        return lh_error_wrap(err, "running the schedule %s", attempt.run.schedule);
    return give_up(context, &arena, &attempt, now_unix_ms, err);
}

/// After a start, agents need a moment to dial in again; a run before that would miss them all.
/// So do those of a server that has died and left this job to another.
static struct lh_error *is_ready_to_run(const struct job_context *context, int64_t now_unix_ms,
                                        int64_t *next_unix_ms, bool *is_ready)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    struct pending_run run;
    LH_TRY(store_next_run(&tx, &arena, &run));
    *is_ready = run.id != 0;
    const struct schedules_start *start = context->own;
    if (!run.id || !start)
        return NULL;
    int64_t since_boot_ms = LH_MAX(start->boot_ms, context->leased_boot_ms);
    int64_t since_unix_ms = start->unix_ms + since_boot_ms - start->boot_ms;
    if (lh_now_boot_ms() - since_boot_ms > REDIAL_PATIENCE_MS)
        return NULL;
    Lh__NodesReply nodes = LH__NODES_REPLY__INIT;
    LH_TRY(store_list_nodes(&tx, &arena, &(Lh__Selection)LH__SELECTION__INIT, &nodes));
    for (size_t i = 0; i < nodes.n_nodes; i++) {
        const Lh__Node *node = nodes.nodes[i];
        bool is_expected = node->has_last_seen_unix_ms && node->last_seen_unix_ms < since_unix_ms;
        *is_ready &= !is_expected || roster_is_connected(context->roster, node->node);
    }
    *next_unix_ms = LH_MIN(*next_unix_ms, now_unix_ms + LH_SECOND_MS / 2);
    return NULL;
}

struct lh_error *schedules_step(const struct job_context *context, int64_t now_unix_ms,
                                int64_t *next_unix_ms)
{
    *next_unix_ms = LH_MIN(*next_unix_ms, now_unix_ms + LOOK_AT_CLOCK_MS);
    bool is_changed = false, is_ready;
    LH_TRY(advance_all(context->store, false, now_unix_ms, next_unix_ms, &is_changed));
    if (is_changed)
        LH_TRY(advance_all(context->store, true, now_unix_ms, next_unix_ms, &is_changed));
    LH_TRY(is_ready_to_run(context, now_unix_ms, next_unix_ms, &is_ready));
    return is_ready ? run_one(context, now_unix_ms, next_unix_ms) : NULL;
}
