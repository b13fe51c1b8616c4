// What retention must not delete: under wrong clocks, beside ingest, and for a cap.
#include <pthread.h>

#include "base/log.h"
#include "server/store/partitions.h"
#include "tests/server/retention/model.h"
#include "tests/support/postgres.h"

/// Sets the server's wall clock ahead or back. No time passes, and nodes' clocks stay right.
static void leap(struct rig *rig, int64_t by_ms)
{
    rig_commit(rig);
    rig->now_unix_ms += by_ms;
    rig->leap_ms += by_ms;
}

/// As `pass`, whatever the server's clock shows.
static void pass_truly(struct rig *rig, int hours, struct model *model)
{
    for (int i = 0; i < hours; i++) {
        rig->now_unix_ms += LH_HOUR_MS;
        while (model->started_unix_ms + model->steps * model->interval_ms <=
               rig->now_unix_ms - rig->leap_ms)
            send_whole(rig, model->node, model_report(model, model->steps++));
        rig_settle(rig);
    }
}

TEST(a_node_whose_clock_is_far_behind_keeps_its_history_as_long_as_any)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    struct model *running = model_start(rig, "a", 1, 4, 20 * LH_MINUTE_MS, 3);
    struct model *killed = model_start(rig, "a", 2, 4, 20 * LH_MINUTE_MS, 3);
    running->skew_ms = killed->skew_ms = -10000 * LH_DAY_MS;
    catch_up(rig, killed);
    end_with(rig, killed, "OOM kill");
    pass(rig, 15 * LH_HOUR_MS, 3 * LH_HOUR_MS, running);
    steps found = stored_steps(rig, running);
    assert_int_equal(count_between(found, running, 0, SHORT.all_ms), 18);
    assert_in_range(count_between(found, running, 9 * LH_HOUR_MS, 15 * LH_HOUR_MS), 6, 7);
    assert_in_range(rig_number(rig, "SELECT sum(samples) FROM node_sample"), 18 + 9, 18 + 15);
    assert_true(has_step(stored_steps(rig, killed), 1));

    // Its clock is set. What the process showed just before is no older for that.
    running->skew_ms = 0;
    pass(rig, 3 * LH_HOUR_MS, 3 * LH_HOUR_MS, running);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM snapshot WHERE age_ms > 12 * 3600000"),
                     18);
    rig_close(rig);
}

TEST(a_server_whose_clock_stays_ahead_thins_no_sooner_what_reporting_nodes_sent)
{
    // Its first snapshots are in one of PostgreSQL's partitions, and its last in the next.
    int64_t start_ms = START_MS - START_MS % STORE_PARTITION_MS - LH_HOUR_MS;
    struct rig *rig = rig_open(test_store_location(), SHORT, start_ms);
    assert_ok(store_make_partitions(rig->store, start_ms));
    struct model *model = model_start(rig, "a", 1, 4, 30 * LH_MINUTE_MS, 2);
    pass_truly(rig, 2, model);
    leap(rig, 300 * LH_DAY_MS);
    // Each start of the server gives retention's clock a day.
    for (int i = 0; i < 12; i++) {
        rig->job.stepped_boot_ms = 0;
        if (i % 4 == 0)
            pass_truly(rig, 1, model);
        rig_settle(rig);
    }
    assert_true(rig_number(rig, "SELECT clock_ms FROM retention") > start_ms + 12 * LH_DAY_MS);
    assert_int_equal(stored_steps(rig, model).count, model->steps);
    assert_int_equal(rig_number(rig, "SELECT sum(samples) FROM sample") +
                         rig_count_waiting(rig, "a"),
                     model->steps);
    rig_close(rig);
}

TEST(thinning_goes_on_at_once_after_a_moment_in_1970)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    struct model *model = model_start(rig, "a", 1, 4, 20 * LH_MINUTE_MS, 3);
    pass_truly(rig, 1, model);
    leap(rig, -START_MS);
    rig_settle(rig);
    leap(rig, START_MS);
    pass(rig, 15 * LH_HOUR_MS, 3 * LH_HOUR_MS, model);
    assert_in_range(stored_steps(rig, model).count, 18 + 10, 18 + 16);
    rig_close(rig);
}

TEST(stacks_that_came_under_a_wrong_clock_stay_with_their_snapshots)
{
    struct retention_policy policy = {LH_DAY_MS, 2 * LH_DAY_MS, 60 * LH_DAY_MS};
    struct rig *rig = rig_open(test_store_location(), policy, START_MS);
    struct model *early = model_start(rig, "a", 1, 6, LH_HOUR_MS, 3);
    early->others_from_step = 2;
    pass_truly(rig, 1, early);
    // The process has its first snapshot, and its stacks come while the clock is behind.
    leap(rig, -30 * LH_DAY_MS);
    pass_truly(rig, 2, early);
    end_with(rig, early, "OOM kill");
    leap(rig, 30 * LH_DAY_MS);

    // The next begins while the clock is ahead, and its stacks come later.
    struct model *late = model_start(rig, "b", 2, 6, LH_HOUR_MS, 3);
    late->others_from_step = 2;
    leap(rig, 30 * LH_DAY_MS);
    send_whole(rig, "b", model_report(late, late->steps++));
    leap(rig, -30 * LH_DAY_MS);
    pass_truly(rig, 3, late);
    end_with(rig, late, "OOM kill");

    pass(rig, 6 * LH_DAY_MS, LH_DAY_MS, NULL);
    assert_true(has_step(stored_steps(rig, early), early->steps - 1));
    assert_true(has_step(stored_steps(rig, late), late->steps - 1));
    rig_close(rig);
}

static void *run_job(void *rig)
{
    return rig_run_job(rig);
}

/// As an agent does, it sends the stacks only if the server asks. True if it did.
static bool report_beside_job(struct rig *rig, struct store *other, struct model *model)
{
    Lh__Report *report = model_report(model, model->steps++), *answer = report_new();
    report->stacks = NULL;
    assert_ok(store_begin_node_write(other, &model->node, 1, &rig->tx));
    Lh__Ack ack = rig_ingest(rig, test_arena(), model->node, report);
    rig_commit(rig);
    assert_int_equal(ack.n_restart_processes, 0);
    if (!ack.n_missing_stacks)
        return false;
    add_stacks(model, answer);
    assert_ok(store_begin_node_write(other, &model->node, 1, &rig->tx));
    send_whole(rig, model->node, answer);
    rig_commit(rig);
    return true;
}

/// Each day a program runs again after a pause of its own length, so some do as their stacks go.
TEST(collection_beside_ingest_leaves_no_snapshot_without_its_stacks)
{
    enum { ROWS = 5, DAYS_A_CYCLE = 12 };
    static const uint64_t programs[DAYS_A_CYCLE] = {1, 2, 3, 1, 4, 2, 5, 1, 3, 6, 2, 4};
    struct retention_policy policy = {LH_HOUR_MS, LH_DAY_MS, 2 * LH_DAY_MS};
    struct rig *rig = rig_open(test_store_location(), policy, START_MS);
    struct store *other = rig->store; // on PostgreSQL, ingest is another server's
    if (store_is_shared(rig->store))
        assert_ok(store_open(rig->location, &other));
    struct model *steady = model_start(rig, "a", 99, ROWS, 6 * LH_HOUR_MS, 3), *before = NULL;
    int asked = 0, days = DAYS_A_CYCLE * test_rounds(2, 40);
    for (int day = 0; day < days; day++) {
        rig->now_unix_ms += LH_DAY_MS;
        struct model *model = model_start(rig, "b", programs[day % DAYS_A_CYCLE], ROWS, 1, 3);
        model->key = 100 + (uint64_t)day;
        model->exit_reason = "OOM kill";
        rig_commit(rig);
        pthread_t job;
        assert_int_equal(pthread_create(&job, NULL, run_job, rig), 0);
        for (int i = 0; i < 5; i++) {
            if (i == day % 5)
                asked += report_beside_job(rig, other, model);
            else
                report_beside_job(rig, other, steady);
        }
        void *failure;
        assert_int_equal(pthread_join(job, &failure), 0);
        assert_ok(failure);
        assert_int_equal(stored_steps(rig, model).count, 1);
        assert_true(!before || stored_steps(rig, before).count == 1);
        before = model;
        // Each stack here has one address, which is its own.
        assert_true(rig_number(rig, "SELECT count(*) FROM location JOIN module ON id = module") >=
                    rig_number(rig, "SELECT count(*) FROM stack"));
    }
    assert_in_range(stored_steps(rig, steady).count, 2, steady->steps / 2);
    assert_in_range(asked, 6 + 1, days - 1); // some had gone, and some had not
    if (other != rig->store)
        store_close(other);
    rig_close(rig);
}

TEST(a_cap_that_binaries_fill_costs_the_idle_ones_and_no_history)
{
    struct rig *rig = rig_open(test_store_location(), RETENTION_USUAL, START_MS);
    struct model *gone = model_start(rig, "a", 1, 4, 6 * LH_HOUR_MS, 3);
    struct model *running = model_start(rig, "a", 2, 4, 6 * LH_HOUR_MS, 2);
    end_with(rig, gone, "exit");
    catch_up(rig, running);
    add_binary(rig, 1, 4 * LH_MIB);
    add_binary(rig, 2, 5 * LH_MIB);
    pass(rig, 4 * LH_DAY_MS, LH_DAY_MS, running);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM symbol_piece"), 2);

    for (rig->job.max_bytes = 8 * LH_MIB; rig->job.max_bytes >= (int64_t)(4 * LH_MIB);
         rig->job.max_bytes /= 2) {
        pass(rig, LH_HOUR_MS, LH_HOUR_MS, running);
        assert_int_equal(rig_number(rig, "SELECT min(file) FROM symbol_piece"), 2);
        assert_int_equal(rig_number(rig, "SELECT cuts FROM retention"), 0);
        assert_int_equal(rig_number(rig, "SELECT is_over FROM retention"),
                         rig->job.max_bytes < (int64_t)(5 * LH_MIB));
    }
    assert_int_equal(stored_steps(rig, running).count, running->steps);
    rig_close(rig);
}

TEST(a_cap_makes_postgresql_give_back_the_room_in_a_past_partition)
{
    static const char file_bytes[] =
        "SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('snapshot')";
    static const char files[] =
        "SELECT sum(pg_relation_filenode(relid)::bigint) FROM pg_partition_tree('snapshot')";
    const char *url = test_database();
    if (!url)
        skip();
    struct rig *rig = rig_open(url, RETENTION_USUAL, START_MS);
    assert_ok(store_make_partitions(rig->store, START_MS));
    struct model *model = model_start(rig, "a", 1, MOST_ROWS, LH_MINUTE_MS, 2);
    pass(rig, 4 * LH_HOUR_MS, 4 * LH_HOUR_MS, model);
    end_with(rig, model, "OOM kill");
    pass(rig, 30 * LH_DAY_MS, 15 * LH_DAY_MS, NULL);
    size_t kept = stored_steps(rig, model).count;
    int64_t before_bytes = rig_number(rig, file_bytes);

    rig->job.max_bytes = 4 * LH_MIB; // an empty database takes more
    pass(rig, 3 * LH_HOUR_MS, LH_HOUR_MS, NULL);
    assert_true(rig_number(rig, file_bytes) < before_bytes / 3);
    assert_int_equal(stored_steps(rig, model).count, kept);
    int64_t compacted = rig_number(rig, files);
    pass(rig, 3 * LH_HOUR_MS, LH_HOUR_MS, NULL);
    assert_int_equal(rig_number(rig, files), compacted);
    rig_close(rig);
}

int main(void)
{
    lh_log_init("retention_safety_test", LH_LOG_ERROR);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_whose_clock_is_far_behind_keeps_its_history_as_long_as_any),
        cmocka_unit_test(
            a_server_whose_clock_stays_ahead_thins_no_sooner_what_reporting_nodes_sent),
        cmocka_unit_test(thinning_goes_on_at_once_after_a_moment_in_1970),
        cmocka_unit_test(stacks_that_came_under_a_wrong_clock_stay_with_their_snapshots),
        cmocka_unit_test(collection_beside_ingest_leaves_no_snapshot_without_its_stacks),
        cmocka_unit_test(a_cap_that_binaries_fill_costs_the_idle_ones_and_no_history),
        cmocka_unit_test(a_cap_makes_postgresql_give_back_the_room_in_a_past_partition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
