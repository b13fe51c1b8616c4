// The job on a real store, fed by ingest's own code, under a fake clock.
#include <sys/stat.h>

#include "base/log.h"
#include "server/store/partitions.h"
#include "server/store/space.h"
#include "server/store/thinning.h"
#include "server/store/triggers.h"
#include "tests/server/retention/model.h"
#include "tests/support/postgres.h"

enum { TRIGGER_ID = 9 };

/// On PostgreSQL expired rows wait this much longer, for their partition.
static int64_t lingering_ms(const struct rig *rig)
{
    return store_is_shared(rig->store) ? STORE_PARTITION_MS + 7 * LH_DAY_MS : 0;
}

TEST(what_stays_replays_exactly_and_the_open_segment_goes_on)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    // Keyframes come more often than hours for one, and far more rarely for the other.
    struct model *dense = model_start(rig, "a", 1, 12, 10 * LH_MINUTE_MS, 4);
    struct model *sparse = model_start(rig, "b", 2, 12, 20 * LH_MINUTE_MS, 19);
    for (int i = 0; i < 5 * 8; i++) {
        catch_up(rig, sparse);
        pass(rig, 3 * LH_HOUR_MS, 3 * LH_HOUR_MS, dense);
    }
    catch_up(rig, sparse);
    for (struct model *model = dense; model; model = model == dense ? sparse : NULL) {
        steps found = stored_steps(rig, model);
        assert_int_equal(count_between(found, model, 0, SHORT.all_ms),
                         SHORT.all_ms / model->interval_ms);
        assert_in_range(count_between(found, model, 18 * LH_HOUR_MS, 2 * LH_DAY_MS), 29, 31);
        assert_in_range(count_between(found, model, 60 * LH_HOUR_MS, 6 * LH_DAY_MS), 3, 4);
    }
    int64_t waiting = rig_count_waiting(rig, "a") + rig_count_waiting(rig, "b");
    assert_in_range(rig_number(rig, "SELECT sum(samples) FROM sample") + waiting, 2 * 45 + 54,
                    2 * 72 + 81);
    assert_in_range(rig_number(rig, "SELECT sum(samples) FROM node_sample"), 2 * 45 + 54,
                    2 * 72 + 81);
    rig_close(rig);
}

TEST(expired_history_goes_and_its_partitions_with_it)
{
    struct rig *rig = rig_open(test_store_location(), RETENTION_USUAL, START_MS);
    if (!test_rounds(0, 1))
        rig->job.wanted = (struct retention_policy){LH_DAY_MS, 7 * LH_DAY_MS, 40 * LH_DAY_MS};
    int64_t days = rig->job.wanted.daily_ms / LH_DAY_MS, stride = test_rounds(5, 2);
    struct model *model = model_start(rig, "a", 1, 4, test_rounds(12, 6) * LH_HOUR_MS, 3);
    for (int64_t day = 0; day < days + 80; day += stride) {
        rig_commit(rig);
        assert_ok(store_make_partitions(rig->store, rig->now_unix_ms));
        pass(rig, stride * LH_DAY_MS, stride * LH_DAY_MS, model);
    }
    steps found = stored_steps(rig, model);
    int64_t oldest_ms = (model->steps - found.items[0]) * model->interval_ms;
    assert_in_range(oldest_ms, (days - 1) * LH_DAY_MS, (days + 2) * LH_DAY_MS + lingering_ms(rig));
    assert_in_range(rig_number(rig, "SELECT min(time_ms) FROM sample"),
                    rig->now_unix_ms - (days + 1) * LH_DAY_MS - lingering_ms(rig),
                    rig->now_unix_ms - (days - 1) * LH_DAY_MS);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM stack"), 4);
    if (store_is_shared(rig->store))
        assert_in_range(rig_number(rig, "SELECT count(*) FROM pg_partition_tree('snapshot')"), 4,
                        days / 28 + 6);
    rig_close(rig);
}

static int64_t count_stored(struct rig *rig)
{
    return rig_count_waiting(rig, "a") + rig_number(rig, "SELECT count(*) FROM snapshot") +
           rig_number(rig, "SELECT sum(samples) FROM sample") +
           rig_number(rig, "SELECT sum(samples) FROM node_sample");
}

TEST(a_report_that_comes_again_or_comes_late_is_stored_once)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    struct model *model = model_start(rig, "a", 1, 4, 10 * LH_MINUTE_MS, 10);
    pass(rig, LH_DAY_MS, 3 * LH_HOUR_MS, model);
    int64_t before = count_stored(rig);
    assert_true(before < 2 * model->steps);
    for (int64_t step = 0; step < model->steps; step++)
        send_whole(rig, "a", model_report(model, step));
    assert_int_equal(count_stored(rig), before);

    // Its agent is cut off for longer than everything is kept, and then goes on with a delta.
    pass(rig, LH_DAY_MS, 3 * LH_HOUR_MS, NULL);
    before = count_stored(rig);
    int64_t first_late = model->steps;
    assert_true(first_late % model->segment != 0);
    catch_up(rig, model);
    assert_int_equal(count_stored(rig), before + 3 * (model->steps - first_late));
    pass(rig, 3 * LH_HOUR_MS, 3 * LH_HOUR_MS, model);
    assert_in_range(
        count_between(stored_steps(rig, model), model, 10 * LH_HOUR_MS, 26 * LH_HOUR_MS), 15, 17);
    rig_close(rig);
}

static void fire(struct rig *rig, const struct model *model, int64_t step)
{
    Lh__Trigger trigger = LH__TRIGGER__INIT;
    trigger.id = TRIGGER_ID;
    trigger.name = "large";
    trigger.select = &(Lh__Selection)LH__SELECTION__INIT;
    bool is_new;
    assert_ok(store_add_trigger(&rig->tx, &trigger, &is_new));
    Lh__FiringReport firing = LH__FIRING_REPORT__INIT;
    firing.trigger_id = TRIGGER_ID;
    firing.service = "app";
    LH_PB_SET(&firing, process, model->key);
    LH_PB_SET(&firing, age_ms, step * model->interval_ms);
    Lh__Report *report = report_new();
    assert_true(LH_PB_ADD(test_arena(), report, firings, &firing));
    send_whole(rig, model->node, report);
}

TEST(snapshots_that_are_named_or_last_stay_and_ended_processes_go_in_their_time)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    struct model *fired = model_start(rig, "a", 1, 6, LH_MINUTE_MS, 61);
    struct model *killed = model_start(rig, "a", 2, 6, LH_MINUTE_MS, 61);
    struct model *brief = model_start(rig, "a", 3, 6, LH_MINUTE_MS, 61);
    rig->now_unix_ms += 100 * LH_MINUTE_MS;
    catch_up(rig, fired);
    catch_up(rig, killed);
    catch_up(rig, brief);
    fire(rig, fired, 70);
    assert_ok(store_note_asked(&rig->tx, "a", killed->key, 30 * LH_MINUTE_MS));
    end_with(rig, fired, "exit");
    end_with(rig, killed, "OOM kill");
    end_with(rig, brief, "exit");

    pass(rig, LH_DAY_MS, 6 * LH_HOUR_MS, NULL);
    steps found = stored_steps(rig, killed);
    assert_true(found.count == 4 && has_step(found, 30) && has_step(found, 101));
    assert_true(has_step(stored_steps(rig, brief), 101));

    pass(rig, 3 * LH_DAY_MS, 12 * LH_HOUR_MS, NULL);
    found = stored_steps(rig, killed);
    assert_true(found.count == 2 && has_step(found, 0) && has_step(found, 101));
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM process"), 2);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM asked_snapshot"), 0);

    pass(rig, 60 * LH_DAY_MS, 10 * LH_DAY_MS, NULL);
    assert_true(has_step(stored_steps(rig, fired), 70));
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM process"), 1);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM module"), 1);

    assert_ok(store_begin_write(rig->store, &rig->tx));
    assert_ok(store_remove_trigger(&rig->tx, TRIGGER_ID));
    pass(rig, 40 * LH_DAY_MS, 10 * LH_DAY_MS, NULL);
    assert_int_equal(
        rig_number(rig, "SELECT (SELECT count(*) FROM process) + (SELECT count(*) FROM node)"
                        " + (SELECT count(*) FROM snapshot) + (SELECT count(*) FROM sample)"
                        " + (SELECT count(*) FROM node_sample) + (SELECT count(*) FROM stack)"
                        " + (SELECT count(*) FROM module) + (SELECT count(*) FROM location)"
                        " + (SELECT count(*) FROM module_node) + (SELECT count(*) FROM gauge)"
                        " + (SELECT count(*) FROM tail)"),
        0);
    rig_close(rig);
}

TEST(samples_that_wait_on_a_silent_node_are_thinned_and_forgotten_like_any)
{
    enum { HOURS = 4, AN_HOUR = 10 };
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS - START_MS % LH_HOUR_MS);
    rig_greet(rig, "a");
    for (int i = 0; i < HOURS * AN_HOUR; i++, rig->now_unix_ms += LH_HOUR_MS / AN_HOUR) {
        Lh__Report *report = report_new();
        report_add_process(report, 1, 1, "cron");
        report_add_size(report, 1, rig->now_unix_ms, i);
        send_whole(rig, "a", report);
    }
    pass(rig, LH_HOUR_MS, LH_HOUR_MS, NULL);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM bundle"), HOURS * AN_HOUR - 1);
    pass(rig, 10 * LH_HOUR_MS, LH_HOUR_MS, NULL);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM bundle"), 0);
    assert_int_equal(rig_number(rig, "SELECT sum(samples) FROM sample"), HOURS + 1);
    pass(rig, 60 * LH_DAY_MS, 10 * LH_DAY_MS, NULL);
    assert_int_equal(rig_number(rig,
                                "SELECT (SELECT count(*) FROM sample)"
                                " + (SELECT count(*) FROM gauge) + (SELECT count(*) FROM node)"),
                     0);
    rig_close(rig);
}

TEST(stacks_outlive_their_snapshots_and_one_that_has_gone_is_asked_for)
{
    struct retention_policy policy = {LH_DAY_MS, 2 * LH_DAY_MS, 10 * LH_DAY_MS};
    struct rig *rig = rig_open(test_store_location(), policy, START_MS);
    struct model *old = model_start(rig, "a", 1, 5, LH_HOUR_MS, 3);
    struct model *running = model_start(rig, "a", 2, 3, 12 * LH_HOUR_MS, 2);
    catch_up(rig, old);
    catch_up(rig, running);
    add_binary(rig, 1, 1);
    add_binary(rig, 2, 1);
    pass(rig, 6 * LH_HOUR_MS, 6 * LH_HOUR_MS, old);
    end_with(rig, old, "OOM kill");

    pass(rig, 9 * LH_DAY_MS, LH_DAY_MS, running);
    assert_true(rig_number(rig, "SELECT count(*) FROM location WHERE module = 1") == 5);
    assert_true(rig_number(rig, "SELECT count(*) FROM stack") > 3 + 3);
    assert_int_equal(rig_number(rig, "SELECT min(file) FROM symbol_piece"), 2);

    pass(rig, 7 * LH_DAY_MS, LH_DAY_MS, running);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM stack"), 3);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM location"), 3);

    // Its agent believes that the server still has them.
    old->key = 7;
    old->exit_reason = NULL;
    Lh__Report *report = model_report(old, 0);
    report->stacks = NULL;
    assert_int_equal(rig_ingest(rig, test_arena(), "a", report).n_missing_stacks,
                     model_snapshot(old, 0, test_arena())->row_count);
    rig_close(rig);
}

TEST(wrong_clocks_neither_wipe_the_history_nor_stop_its_thinning)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    struct model *ahead = model_start(rig, "a", 1, 4, 15 * LH_MINUTE_MS, 4);
    ahead->skew_ms = 1000 * LH_DAY_MS;
    pass(rig, LH_DAY_MS, 3 * LH_HOUR_MS, ahead);
    assert_in_range(stored_steps(rig, ahead).count, 24 + 17, 24 + 17 + 12);
    int64_t before = rig_number(rig, "SELECT count(*) FROM snapshot");
    rig->now_unix_ms += rig->leap_ms = 2000 * LH_DAY_MS;
    pass(rig, 5 * LH_MINUTE_MS, LH_MINUTE_MS, NULL);
    assert_in_range(rig_number(rig, "SELECT count(*) FROM snapshot"), before - 12, before);
    rig_close(rig);
}

TEST(a_damaged_segment_holds_up_nothing)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    struct model *model = model_start(rig, "a", 1, 4, 20 * LH_MINUTE_MS, 9);
    pass(rig, 4 * LH_HOUR_MS, 4 * LH_HOUR_MS, model);
    rig_number(rig, "DELETE FROM snapshot WHERE age_ms = 1200000");
    pass(rig, LH_DAY_MS, 4 * LH_HOUR_MS, model);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM snapshot WHERE keyframe_age_ms = 0"), 8);
    assert_true(rig_number(rig, "SELECT count(*) FROM snapshot") < model->steps - 20);
    rig_close(rig);
}

TEST(lapsed_members_and_old_counts_go_but_revocations_stay)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    rig_greet(rig, "a");
    Lh__LeftOut count = LH__LEFT_OUT__INIT;
    count.service = "web";
    Lh__Report *report = report_new();
    assert_true(LH_PB_ADD(test_arena(), report, left_out, &count));
    for (count.processes = 9; count.processes >= 7; count.processes--)
        send_whole(rig, "a", report);
    assert_int_equal(rig_number(rig, "SELECT max(processes) * count(*) FROM left_out"), 9);
    rig_number(rig, "INSERT INTO member (role, name, joined_ms, issued_ms, expires_ms, revision)"
                    " VALUES ('agent', 'lapsed', 1, 1, 2, 0), ('agent', 'revoked', 1, 1, 2, 1),"
                    " ('agent', 'valid', 1, 1, 9000000000000, 0)");
    pass(rig, 3 * LH_DAY_MS, LH_DAY_MS, NULL);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM left_out"), 0);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM member"), 2);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM member WHERE name = 'lapsed'"), 0);
    rig_close(rig);
}

TEST(of_two_servers_that_plan_at_once_only_one_acts)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    rig_settle(rig);
    struct retention_state first, second;
    assert_ok(store_begin_write(rig->store, &rig->tx));
    assert_ok(store_load_retention(&rig->tx, &first));
    second = first;
    assert_ok(store_save_retention(&rig->tx, &first));
    assert_fails(store_save_retention(&rig->tx, &second), LH_UNAVAILABLE, "another server");
    transaction_end(&rig->tx);
    rig_close(rig);
}

static int64_t used_bytes(struct rig *rig)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct store_space space;
    assert_ok(store_begin_read(rig->store, &tx));
    assert_ok(store_measure(&tx, &space));
    return space.used_bytes;
}

/// The file's, where there is one.
static int64_t stored_bytes(struct rig *rig)
{
    struct stat file;
    if (store_is_shared(rig->store))
        return used_bytes(rig);
    return stat(rig->location, &file) ? INT64_MAX : file.st_size;
}

TEST(a_cap_shrinks_the_store_and_holds_it_but_never_empties_it)
{
    struct rig *rig = rig_open(test_store_location(), RETENTION_USUAL, START_MS);
    struct model *model = model_start(rig, "a", 1, MOST_ROWS, test_rounds(4, 2) * LH_MINUTE_MS, 4);
    pass(rig, 28 * LH_HOUR_MS, 14 * LH_HOUR_MS, model);
    int64_t cap_bytes = rig->job.max_bytes = used_bytes(rig) * 3 / 4;
    rig_settle(rig);
    for (int i = 0; i < test_rounds(3, 8); i++) {
        assert_in_range(stored_bytes(rig), cap_bytes / 2, cap_bytes);
        pass(rig, 2 * LH_HOUR_MS, LH_HOUR_MS, model);
    }
    steps found = stored_steps(rig, model);
    assert_int_equal(found.items[0], 0);
    assert_int_equal(count_between(found, model, 0, LH_HOUR_MS), LH_HOUR_MS / model->interval_ms);
    assert_int_equal(rig_number(rig, "SELECT is_over + is_at_floor FROM retention"), 0);

    rig->job.max_bytes = 1;
    pass(rig, LH_HOUR_MS, LH_HOUR_MS, model);
    assert_int_equal(rig_number(rig, "SELECT is_over + is_at_floor FROM retention"), 2);
    assert_true(stored_steps(rig, model).count > 12);

    rig->job.max_bytes = 0;
    rig_settle(rig);
    assert_int_equal(rig_number(rig, "SELECT all_ms + is_over FROM retention"), LH_DAY_MS);
    rig_close(rig);
}

int main(void)
{
    lh_log_init("retention_job_test", LH_LOG_ERROR);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_stays_replays_exactly_and_the_open_segment_goes_on),
        cmocka_unit_test(expired_history_goes_and_its_partitions_with_it),
        cmocka_unit_test(a_report_that_comes_again_or_comes_late_is_stored_once),
        cmocka_unit_test(
            snapshots_that_are_named_or_last_stay_and_ended_processes_go_in_their_time),
        cmocka_unit_test(samples_that_wait_on_a_silent_node_are_thinned_and_forgotten_like_any),
        cmocka_unit_test(stacks_outlive_their_snapshots_and_one_that_has_gone_is_asked_for),
        cmocka_unit_test(wrong_clocks_neither_wipe_the_history_nor_stop_its_thinning),
        cmocka_unit_test(a_damaged_segment_holds_up_nothing),
        cmocka_unit_test(lapsed_members_and_old_counts_go_but_revocations_stay),
        cmocka_unit_test(of_two_servers_that_plan_at_once_only_one_acts),
        cmocka_unit_test(a_cap_shrinks_the_store_and_holds_it_but_never_empties_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
