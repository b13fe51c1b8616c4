#include "server/api/schedules.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "proto/control.h"
#include "server/api/choice.h"
#include "server/api/no_match.h"
#include "server/jobs/schedules/job.h"
#include "server/jobs/schedules/record.h"

enum { MOST_LABELS = 64, MOST_SELECTOR_BYTES = 256 };

static bool is_report_id(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

static struct lh_error *refuse_name(struct transaction *tx, struct lh_arena *arena,
                                    const char *name)
{
    stored_schedules all = {0};
    LH_TRY(store_list_schedules(tx, arena, &all));
    LH_VECTOR(const char *) names = {0};
    for (size_t i = 0; i < all.count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &names, all.items[i]->schedule->name));
    return lh_refuse_name("schedule", "schedule", name, names.items, names.count);
}

static struct lh_error *get_schedule(struct transaction *tx, struct lh_arena *arena,
                                     const char *name, Lh__StoredSchedule **stored)
{
    LH_TRY(store_find_schedule(tx, arena, name, stored));
    return *stored ? NULL : refuse_name(tx, arena, name);
}

/// Adds what is not stored, because it follows from the zone's present rules.
static struct lh_error *describe(struct lh_arena *arena, const struct timetable_state *state,
                                 Lh__Schedule *schedule)
{
    struct timetable timetable;
    struct lh_error *unreadable = record_timetable(arena, schedule, &timetable);
    if (unreadable) {
        schedule->problem = lh_arena_strdup(arena, unreadable->message);
        lh_error_free(unreadable);
        return schedule->problem ? NULL : lh_error_no_memory();
    }
    int64_t next_unix_ms = timetable_next(&timetable, state);
    if (next_unix_ms != CRON_NEVER) {
        LH_PB_SET(schedule, next_run_unix_ms, next_unix_ms);
        LH_TRY_ALLOC(schedule->next_run_in_zone = lh_arena_strdup(
                         arena, lh_zone_format(&timetable.zone, next_unix_ms).text));
    }
    if (schedule->has_last_run_unix_ms)
        LH_TRY_ALLOC(schedule->last_run_in_zone = lh_arena_strdup(
                         arena, lh_zone_format(&timetable.zone, schedule->last_run_unix_ms).text));
    return NULL;
}

static struct lh_error *check_selector(const char *option, const char *text)
{
    if (text && (!*text || strlen(text) > MOST_SELECTOR_BYTES))
        return lh_error_new(LH_USAGE, "%s must have 1 to %d bytes", option, MOST_SELECTOR_BYTES);
    return NULL;
}

static struct lh_error *check_addition(const Lh__ScheduleAddQuery *query)
{
    LH_TRY(lh_error_wrap(lh_name_check(query->name), "the schedule's name"));
    if (is_report_id(query->name))
        return lh_error_new(LH_USAGE, "the name '%s' would pass for a report's id; add a letter",
                            query->name);
    if (!query->cron == !query->daily)
        return lh_error_new(LH_USAGE, "give one of --daily HH:MM and --cron EXPR");
    if (query->has_max_pause_ms && !query->managed)
        return lh_error_new(LH_USAGE, "only --managed pauses a process; leave out --max-pause");
    if (query->has_max_pause_ms)
        LH_TRY(lh_max_pause_check(query->max_pause_ms));
    const Lh__Selection *select = query->select;
    if (select->has_since_unix_ms || select->has_until_unix_ms)
        return lh_error_new(LH_USAGE, "each run has its own times; leave out --since and --until");
    if (select->n_labels > MOST_LABELS)
        return lh_error_new(LH_USAGE, "a schedule may have %d labels at most", MOST_LABELS);
    LH_TRY(check_selector("--service", select->service));
    LH_TRY(check_selector("--node", select->node));
    return check_selector("--version", select->version);
}

static struct lh_error *make_schedule(const struct asking *asking,
                                      const Lh__ScheduleAddQuery *query, Lh__Schedule **made)
{
    struct lh_arena *arena = asking->arena;
    Lh__Schedule *schedule = *made = lh_pb_new(arena, &lh__schedule__descriptor);
    LH_TRY_ALLOC(schedule);
    schedule->name = query->name;
    schedule->select = query->select;
    schedule->cron = query->cron;
    LH_PB_SET(schedule, managed, query->managed);
    schedule->has_max_pause_ms = query->has_max_pause_ms;
    schedule->max_pause_ms = query->max_pause_ms;
    schedule->daily = query->daily;
    schedule->zone = query->zone ? query->zone : "UTC";
    schedule->created_unix_ms = lh_now_unix_ms();
    LH_TRY_ALLOC(schedule->created_by = lh_arena_strdup(arena, asking->caller->name));
    if (query->daily) {
        struct lh_label expression;
        LH_TRY(lh_error_wrap(cron_of_daily(query->daily, &expression), "--daily"));
        LH_TRY_ALLOC(schedule->cron = lh_arena_strdup(arena, expression.text));
    }
    struct timetable timetable;
    return record_timetable(arena, schedule, &timetable);
}

/// One that matches nothing is allowed, since its service may be yet to start.
static struct lh_error *check_matches(const struct asking *asking, const Lh__Selection *select,
                                      Lh__ScheduleReply *reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes running = {0};
    struct choice choice = {.select = select, .running_only = true, .prefers_watched = true};
    LH_TRY(choose_processes(&tx, asking->arena, choice, &running));
    if (running.count)
        return NULL;
    char *explanation;
    LH_TRY(explain_no_process(asking, &tx, select, &explanation));
    LH_TRY_ALLOC(LH_PB_ADD(asking->arena, reply, notes, explanation));
    return NULL;
}

struct lh_error *answer_schedule_add(const struct asking *asking, const Lh__ScheduleAddQuery *query,
                                     Lh__ScheduleReply **reply)
{
    LH_TRY(check_addition(query));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__schedule_reply__descriptor));
    LH_TRY(make_schedule(asking, query, &(*reply)->schedule));
    LH_TRY(check_matches(asking, query->select, *reply));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    stored_schedules all = {0};
    LH_TRY(store_list_schedules(&tx, asking->arena, &all));
    for (size_t i = 0; i < all.count; i++)
        if (lh_text_equal(all.items[i]->schedule->name, query->name))
            return lh_error_new(LH_USAGE,
                                "there is a schedule '%1$s' already; choose another name, or "
                                "first do 'leakhound schedule remove %1$s'",
                                query->name);
    if (all.count >= STORE_MAX_SCHEDULES)
        return lh_error_new(LH_LIMIT, "there are %d schedules already; remove one first",
                            STORE_MAX_SCHEDULES);
    struct timetable_state state = {.seen_unix_ms = (*reply)->schedule->created_unix_ms};
    LH_TRY(record_save(&tx, (*reply)->schedule, &state));
    LH_TRY(transaction_commit(&tx));
    runner_wake(asking->api->runner, SCHEDULES_JOB);
    return describe(asking->arena, &state, (*reply)->schedule);
}

struct lh_error *answer_schedule_list(const struct asking *asking, Lh__ScheduleListReply **reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_schedules all = {0};
    LH_TRY(store_list_schedules(&tx, asking->arena, &all));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__schedule_list_reply__descriptor));
    for (size_t i = 0; i < all.count; i++) {
        struct timetable_state state = record_state(all.items[i]);
        LH_TRY(describe(asking->arena, &state, all.items[i]->schedule));
        LH_TRY_ALLOC(LH_PB_ADD(asking->arena, *reply, schedules, all.items[i]->schedule));
    }
    return NULL;
}

struct lh_error *answer_schedule_remove(const struct asking *asking,
                                        const Lh__ScheduleNameQuery *query,
                                        Lh__ScheduleReply **reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    Lh__StoredSchedule *stored;
    LH_TRY(get_schedule(&tx, asking->arena, query->name, &stored));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__schedule_reply__descriptor));
    (*reply)->schedule = stored->schedule;
    LH_TRY(store_remove_schedule(&tx, query->name));
    return transaction_commit(&tx);
}

static struct lh_error *read_report(const struct asking *asking, int64_t id,
                                    Lh__ScheduleReport **report)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(store_find_report(&tx, asking->arena, id, report));
    if (!*report)
        return lh_error_new(
            LH_NOT_FOUND, "there is no report %" PRId64 "; 'leakhound schedule reports' lists them",
            id);
    return NULL;
}

static struct lh_error *await_report(const struct asking *asking, int64_t id,
                                     Lh__ScheduleReport **report)
{
    struct runner *runner = asking->api->runner;
    uint64_t steps = runner_steps(runner, SCHEDULES_JOB);
    LH_TRY(read_report(asking, id, report));
    if (!*report || (*report)->state != LH__SCHEDULE_REPORT__STATE__PENDING)
        return NULL;
    runner_wait(runner, SCHEDULES_JOB, steps, LH_SECOND_MS, asking->is_cancelled);
    return read_report(asking, id, report);
}

struct lh_error *answer_schedule_run(const struct asking *asking,
                                     const Lh__ScheduleNameQuery *query, Lh__ScheduleReport **reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    Lh__StoredSchedule *stored;
    LH_TRY(get_schedule(&tx, asking->arena, query->name, &stored));
    struct pending_run run = {.schedule = query->name,
                              .cause = LH__SCHEDULE_REPORT__CAUSE__REQUESTED,
                              .due_unix_ms = lh_now_unix_ms()};
    LH_TRY(store_queue_run(&tx, &run));
    LH_TRY(transaction_commit(&tx));
    runner_wake(asking->api->runner, SCHEDULES_JOB);
    return await_report(asking, run.id, reply);
}

struct lh_error *answer_schedule_reports(const struct asking *asking,
                                         const Lh__ScheduleReportsQuery *query,
                                         Lh__ScheduleReportsReply **reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__schedule_reports_reply__descriptor));
    LH_TRY(store_list_reports(&tx, asking->arena, query, *reply));
    // The reports of a schedule outlive it, so only a name with none is checked.
    Lh__StoredSchedule *stored;
    bool checks_name = query->schedule && !(*reply)->n_reports;
    return checks_name ? get_schedule(&tx, asking->arena, query->schedule, &stored) : NULL;
}

struct lh_error *answer_schedule_report(const struct asking *asking,
                                        const Lh__ScheduleReportQuery *query,
                                        Lh__ScheduleReport **reply)
{
    const char *id_text = query->report;
    if (!id_text || !is_report_id(id_text)) {
        Lh__ScheduleReportsQuery newest = LH__SCHEDULE_REPORTS_QUERY__INIT;
        newest.schedule = query->report;
        newest.limit = 1;
        Lh__ScheduleReportsReply *listed;
        LH_TRY(answer_schedule_reports(asking, &newest, &listed));
        if (!listed->n_reports)
            return lh_error_new(LH_NOT_FOUND,
                                "there is no report yet; 'leakhound schedule run %s' makes one now",
                                query->report ? query->report : "NAME");
        id_text = listed->reports[0]->id;
    }
    int64_t id;
    LH_TRY(lh_error_wrap(lh_parse_count(id_text, &id), "a report's id"));
    return await_report(asking, id, reply);
}
