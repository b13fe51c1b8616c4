#include "server/store/schedules.h"

#include <inttypes.h>

#include "server/store/database/database.h"
#include "server/store/messages.h"

#define RUN_COLUMNS "id, schedule, cause, due_ms, attempts"
#define OF_SCHEDULE "body IS NOT NULL AND (CAST($1 AS TEXT) IS NULL OR schedule = $1)"

struct lh_error *store_list_schedules(struct transaction *tx, struct lh_arena *arena,
                                      stored_schedules *list)
{
    return store_read_messages(tx, arena, "SELECT body FROM schedule ORDER BY name", NULL,
                               &lh__stored_schedule__descriptor, list);
}

struct lh_error *store_find_schedule(struct transaction *tx, struct lh_arena *arena,
                                     const char *name, Lh__StoredSchedule **stored)
{
    return store_read_message(tx, arena, "SELECT body FROM schedule WHERE name = $1",
                              SQL_VALUES(sql_text(name)), &lh__stored_schedule__descriptor, stored);
}

struct lh_error *store_get_baseline(struct transaction *tx, struct lh_arena *arena,
                                    const char *name, Lh__ScheduleReport **report)
{
    return store_read_message(
        tx, arena, "SELECT baseline FROM schedule WHERE name = $1 AND baseline IS NOT NULL",
        SQL_VALUES(sql_text(name)), &lh__schedule_report__descriptor, report);
}

struct lh_error *store_put_schedule(struct transaction *tx, const Lh__StoredSchedule *stored)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&scratch, &stored->base, &body));
    return database_run(tx->database,
                        "INSERT INTO schedule (name, body) VALUES ($1, $2)"
                        "  ON CONFLICT (name) DO UPDATE SET body = $2",
                        SQL_VALUES(sql_text(stored->schedule->name), sql_blob(body)));
}

struct lh_error *store_remove_schedule(struct transaction *tx, const char *name)
{
    LH_TRY(database_run(tx->database,
                        "DELETE FROM schedule_report WHERE schedule = $1 AND body IS NULL",
                        SQL_VALUES(sql_text(name))));
    return database_run(tx->database, "DELETE FROM schedule WHERE name = $1",
                        SQL_VALUES(sql_text(name)));
}

struct lh_error *store_claim_default_schedule(struct transaction *tx, bool *is_first)
{
    LH_TRY(database_run(tx->database,
                        "INSERT INTO setting (name, value) VALUES ('default_schedule', 'made')"
                        "  ON CONFLICT (name) DO NOTHING",
                        NULL));
    return database_has_changed(tx->database, is_first);
}

struct lh_error *store_queue_run(struct transaction *tx, struct pending_run *run)
{
    bool is_request = run->cause == LH__SCHEDULE_REPORT__CAUSE__REQUESTED;
    run->id = 0;
    LH_TRY(database_number(
        tx->database,
        "SELECT min(id) FROM schedule_report WHERE schedule = $1 AND body IS NULL"
        "  AND attempts <= $2",
        SQL_VALUES(sql_text(run->schedule), sql_number(is_request ? 0 : INT32_MAX)), &run->id));
    if (run->id && is_request)
        return NULL;
    if (run->id)
        return database_run(
            tx->database, "UPDATE schedule_report SET cause = $2, due_ms = $3 WHERE id = $1",
            SQL_VALUES(sql_number(run->id), sql_number(run->cause), sql_number(run->due_unix_ms)));
    return database_number(
        tx->database,
        "INSERT INTO schedule_report (schedule, cause, due_ms, attempts) VALUES ($1, $2, $3, 0)"
        "  RETURNING id",
        SQL_VALUES(sql_text(run->schedule), sql_number(run->cause), sql_number(run->due_unix_ms)),
        &run->id);
}

static struct pending_run read_run(struct rows *rows, struct lh_arena *arena)
{
    struct pending_run run = {.id = rows_number(rows)};
    run.schedule = rows_text(rows, arena);
    run.cause = (Lh__ScheduleReport__Cause)rows_number(rows);
    run.due_unix_ms = rows_number(rows);
    run.attempts = rows_number(rows);
    return run;
}

struct lh_error *store_next_run(struct transaction *tx, struct lh_arena *arena,
                                struct pending_run *run)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database,
                                      "SELECT " RUN_COLUMNS " FROM schedule_report"
                                      "  WHERE body IS NULL ORDER BY attempts, id LIMIT 1",
                                      NULL);
    *run = rows_next(&rows) ? read_run(&rows, arena) : (struct pending_run){0};
    return rows_finish(&rows);
}

struct lh_error *store_set_attempts(struct transaction *tx, int64_t id, int64_t attempts)
{
    return database_run(tx->database, "UPDATE schedule_report SET attempts = $2 WHERE id = $1",
                        SQL_VALUES(sql_number(id), sql_number(attempts)));
}

static struct lh_error *drop_oldest(struct transaction *tx, const char *schedule, int64_t keep)
{
    return database_run(tx->database,
                        "DELETE FROM schedule_report WHERE " OF_SCHEDULE " AND id <="
                        "  (SELECT id FROM schedule_report WHERE " OF_SCHEDULE
                        "  ORDER BY id DESC LIMIT 1 OFFSET $2)",
                        SQL_VALUES(sql_text(schedule), sql_number(keep)));
}

struct lh_error *store_finish_run(struct transaction *tx, int64_t id,
                                  const Lh__ScheduleReport *report, bool *was_pending)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&scratch, &report->base, &body));
    LH_TRY(database_run(tx->database,
                        "UPDATE schedule_report SET time_ms = $2, headline = $3, body = $4"
                        "  WHERE id = $1 AND body IS NULL",
                        SQL_VALUES(sql_number(id), sql_number(report->time_unix_ms),
                                   sql_text(report->headline), sql_blob(body))));
    LH_TRY(database_has_changed(tx->database, was_pending));
    if (!*was_pending)
        return NULL;
    if (report->state == LH__SCHEDULE_REPORT__STATE__DONE)
        LH_TRY(database_run(tx->database, "UPDATE schedule SET baseline = $2 WHERE name = $1",
                            SQL_VALUES(sql_text(report->schedule), sql_blob(body))));
    LH_TRY(drop_oldest(tx, report->schedule, STORE_MAX_REPORTS_OF_A_SCHEDULE));
    return drop_oldest(tx, NULL, STORE_MAX_REPORTS);
}

Lh__ScheduleReport *pending_run_report(struct lh_arena *arena, const struct pending_run *run)
{
    Lh__ScheduleReport *report = lh_pb_new(arena, &lh__schedule_report__descriptor);
    if (!report)
        return NULL;
    report->id = lh_arena_printf(arena, "%" PRId64, run->id);
    report->schedule = (char *)run->schedule;
    report->state = LH__SCHEDULE_REPORT__STATE__PENDING;
    report->cause = run->cause;
    report->due_unix_ms = run->due_unix_ms;
    return report->id && report->schedule ? report : NULL;
}

struct lh_error *store_find_report(struct transaction *tx, struct lh_arena *arena, int64_t id,
                                   Lh__ScheduleReport **report)
{
    *report = NULL;
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, "SELECT " RUN_COLUMNS ", body FROM schedule_report WHERE id = $1",
        SQL_VALUES(sql_number(id)));
    if (!rows_next(&rows))
        return rows_finish(&rows);
    struct pending_run run = read_run(&rows, arena);
    if (rows_has_value(&rows))
        LH_TRY(lh_pb_unpack(arena, &lh__schedule_report__descriptor, rows_blob(&rows), report));
    else
        LH_TRY_ALLOC(*report = pending_run_report(arena, &run));
    return rows_finish(&rows);
}

struct lh_error *store_list_reports(struct transaction *tx, struct lh_arena *arena,
                                    const Lh__ScheduleReportsQuery *query,
                                    Lh__ScheduleReportsReply *reply)
{
    LH_TRY(database_number(tx->database, "SELECT count(*) FROM schedule_report WHERE " OF_SCHEDULE,
                           SQL_VALUES(sql_text(query->schedule)), &reply->reports_total));
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT id, schedule, time_ms, headline FROM schedule_report WHERE " OF_SCHEDULE
        "  ORDER BY id DESC LIMIT $2",
        SQL_VALUES(sql_text(query->schedule), sql_number(query->limit ? query->limit : INT32_MAX)));
    while (rows_next(&rows)) {
        Lh__ReportSummary *summary = lh_pb_new(arena, &lh__report_summary__descriptor);
        LH_TRY_ALLOC(summary && LH_PB_ADD(arena, reply, reports, summary));
        LH_TRY_ALLOC(summary->id = lh_arena_printf(arena, "%" PRId64, rows_number(&rows)));
        summary->schedule = rows_text(&rows, arena);
        summary->time_unix_ms = rows_number(&rows);
        summary->headline = rows_text(&rows, arena);
    }
    reply->truncated = (int64_t)reply->n_reports < reply->reports_total;
    return rows_finish(&rows);
}
