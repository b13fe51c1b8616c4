// The job on a real store, with a fake clock and a fake API.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/jobs/schedules/changes.h"
#include "server/jobs/schedules/job.h"
#include "server/store/database/database.h"
#include "server/store/schedules.h"
#include "tests/server/schedules/times.h"
#include "tests/support/postgres.h"

static int asks_until_killed; // 0 for never
static bool fails;

static struct lh_error *answer_emptily(LH_UNUSED const void *answerer,
                                       LH_UNUSED const struct lh_identity *caller,
                                       struct lh_arena *arena,
                                       LH_UNUSED const atomic_bool *is_cancelled,
                                       const Lh__Query *query, Lh__Answer *answer)
{
    if (asks_until_killed && !--asks_until_killed)
        raise(SIGKILL);
    if (fails)
        return lh_error_new(LH_FAILED, "no luck");
    const ProtobufCFieldDescriptor *member =
        protobuf_c_message_descriptor_get_field(&lh__answer__descriptor, query->body_case);
    answer->status = lh_pb_new(arena, member->descriptor);
    return NULL;
}

static struct lh_error *step(struct store *store, int64_t now_ms)
{
    atomic_bool is_stopping = false;
    struct job_context context = {
        .name = SCHEDULES_JOB, .store = store, .is_stopping = &is_stopping, .ask = answer_emptily};
    int64_t next_ms = now_ms + LH_MINUTE_MS;
    return schedules_step(&context, now_ms, &next_ms);
}

/// As a server starts.
static struct store *start(const char *location, int64_t now_ms)
{
    struct store *store = NULL;
    assert_ok(store_open(location, &store));
    assert_ok(schedules_add_default(store, now_ms));
    return store;
}

static int64_t count(struct store *store, const char *sql)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    int64_t number = -1;
    assert_ok(store_begin_read(store, &tx));
    assert_ok(database_number(tx.database, sql, NULL, &number));
    return number;
}

static void assert_reports_and_events(struct store *store, int64_t number)
{
    assert_int_equal(count(store, "SELECT count(*) FROM schedule_report"), number);
    assert_int_equal(count(store, "SELECT count(body) FROM schedule_report"), number);
    assert_int_equal(count(store, "SELECT count(*) FROM event"), number);
}

static Lh__ScheduleReport *report_of(struct store *store, int64_t id)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    Lh__ScheduleReport *report = NULL;
    assert_ok(store_begin_read(store, &tx));
    assert_ok(store_find_report(&tx, test_arena(), id, &report));
    assert_non_null(report);
    return report;
}

static void die_in_a_run(const char *location, int64_t now_ms, int asks)
{
    pid_t pid = fork();
    if (!pid) {
        asks_until_killed = asks;
        _exit(step(start(location, now_ms), now_ms) != NULL);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

TEST(the_default_schedule_waits_at_first_and_stays_removed)
{
    const char *location = test_store_location();
    int64_t now_ms = at("2026-03-01T02:59:59Z");
    struct store *store = start(location, now_ms);
    assert_ok(step(store, now_ms));
    assert_ok(step(store, now_ms + LH_MINUTE_MS));
    assert_reports_and_events(store, 0);
    assert_ok(step(store, now_ms + LH_DAY_MS + LH_MINUTE_MS));
    assert_reports_and_events(store, 1);
    assert_int_equal(report_of(store, 1)->cause, LH__SCHEDULE_REPORT__CAUSE__SCHEDULED);

    struct transaction tx = {0};
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_remove_schedule(&tx, "daily"));
    assert_ok(transaction_commit(&tx));
    store_close(store);
    store = start(location, now_ms + 2 * LH_DAY_MS);
    assert_ok(step(store, now_ms + 9 * LH_DAY_MS));
    assert_reports_and_events(store, 1);
    store_close(store);
}

TEST(a_kill_at_each_point_of_a_run_gives_one_report_and_one_event)
{
    const char *location = test_store_location();
    int64_t now_ms = at("2026-03-01T12:00:00Z");
    store_close(start(location, now_ms));
    for (int asks = 1; asks <= 3; asks++) {
        die_in_a_run(location, now_ms += LH_DAY_MS, asks);
        // The last time, it also stays down over further slots.
        struct store *store = start(location, now_ms += asks == 3 ? 4 * LH_DAY_MS : LH_SECOND_MS);
        assert_ok(step(store, now_ms));
        assert_ok(step(store, now_ms));
        assert_reports_and_events(store, asks);
        Lh__ScheduleReport *report = report_of(store, asks);
        assert_int_equal(report->state, LH__SCHEDULE_REPORT__STATE__DONE);
        assert_int_equal(report->previous_report_id ? atoi(report->previous_report_id) : 0,
                         asks - 1);
        store_close(store);
    }
}

TEST(a_run_that_keeps_failing_is_reported_and_is_no_baseline)
{
    const char *location = test_store_location();
    int64_t now_ms = at("2026-03-01T12:00:00Z");
    store_close(start(location, now_ms));
    now_ms += LH_DAY_MS;
    for (int i = 0; i < 5; i++)
        die_in_a_run(location, now_ms, 1);
    struct store *store = start(location, now_ms);
    assert_ok(step(store, now_ms));
    assert_contains(report_of(store, 1)->headline, "the server died each time");
    fails = true;
    now_ms += LH_DAY_MS;
    for (int i = 0; i < 4; i++)
        assert_fails(step(store, now_ms), LH_FAILED, "no luck");
    assert_ok(step(store, now_ms));
    fails = false;
    assert_contains(report_of(store, 2)->headline, "the run failed: taking snapshots: no luck");
    assert_ok(step(store, now_ms + LH_DAY_MS));
    assert_null(report_of(store, 3)->previous_report_id);
    assert_reports_and_events(store, 3);
    store_close(store);
}

TEST(months_of_runs_keep_the_newest_reports)
{
    int64_t now_ms = at("2026-03-01T12:00:00Z");
    struct store *store = start(test_store_location(), now_ms);
    for (int quarter_day = 1; quarter_day <= 4 * 110; quarter_day++)
        assert_ok(step(store, now_ms + quarter_day * 6 * LH_HOUR_MS));
    assert_int_equal(count(store, "SELECT max(id) FROM schedule_report"), 110);
    assert_int_equal(count(store, "SELECT min(id) FROM schedule_report"), 11);
    store_close(store);
}

static struct lh_error *answer_with_a_fall_and_a_rise(const void *answerer,
                                                      const struct lh_identity *caller,
                                                      struct lh_arena *arena,
                                                      const atomic_bool *is_cancelled,
                                                      const Lh__Query *query, Lh__Answer *answer)
{
    LH_TRY(answer_emptily(answerer, caller, arena, is_cancelled, query, answer));
    const int64_t deltas[] = {-2000, 1000};
    for (size_t i = 0; i < LH_COUNT(deltas); i++) {
        Lh__DiffStack *stack = lh_pb_new(arena, &lh__diff_stack__descriptor);
        LH_TRY_ALLOC(stack && LH_PB_ADD(arena, answer->diff, stacks, stack));
        stack->delta_bytes = deltas[i];
    }
    return NULL;
}

TEST(a_cache_that_seems_to_drain_once_sampling_is_off_is_no_change)
{
    fails = false;
    atomic_bool is_stopping = false;
    struct job_context context = {
        .name = SCHEDULES_JOB, .is_stopping = &is_stopping, .ask = answer_with_a_fall_and_a_rise};
    struct stored_process hunted = {.shown = {.service = "hunted", .gap = LH__GAP__SAMPLING_OFF}};
    struct survey survey = {.previous = &(Lh__ScheduleReport)LH__SCHEDULE_REPORT__INIT,
                            .processes = {.items = &hunted, .count = 1}};
    Lh__ReportedService *services[] = {&(Lh__ReportedService){.service = "hunted"},
                                       &(Lh__ReportedService){.service = "sampled"}};
    Lh__ScheduleReport report = {.select = &(Lh__Selection)LH__SELECTION__INIT,
                                 .services = services,
                                 .n_services = LH_COUNT(services)};
    assert_ok(changes_find(&context, test_arena(), &survey, &report));
    assert_int_equal(report.changes_total, 3);
    assert_string_equal(report.changes[0]->service, "sampled");
    assert_int_equal(report.changes[1]->stack->delta_bytes, 1000);
}

int main(void)
{
    setenv("TZ", "UTC", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_schedule_waits_at_first_and_stays_removed),
        cmocka_unit_test(a_kill_at_each_point_of_a_run_gives_one_report_and_one_event),
        cmocka_unit_test(a_run_that_keeps_failing_is_reported_and_is_no_baseline),
        cmocka_unit_test(a_cache_that_seems_to_drain_once_sampling_is_off_is_no_change),
        cmocka_unit_test(months_of_runs_keep_the_newest_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
