// The job on a real store, fed by ingest's own code, under a fake clock.
#include <sys/stat.h>

#include "base/hash.h"
#include "base/log.h"
#include "proto/sample.h"
#include "server/store/modules.h"
#include "server/store/partitions.h"
#include "server/store/space.h"
#include "server/store/thinning.h"
#include "server/store/triggers.h"
#include "tests/server/retention/rig.h"
#include "tests/server/site.h"
#include "tests/support/postgres.h"

#define START_MS (20000 * LH_DAY_MS + 7 * LH_MINUTE_MS)
#define SHORT ((struct retention_policy){6 * LH_HOUR_MS, 2 * LH_DAY_MS, 5 * LH_DAY_MS})

enum { MOST_ROWS = 400, TRIGGER_ID = 9 };

/// A process whose every snapshot can be made again from its step.
struct model {
    const char *node;
    uint64_t key;
    size_t rows;
    int64_t interval_ms, segment; // in snapshots
    int64_t started_unix_ms, skew_ms, steps;
    const char *exit_reason; // set for its last report
    struct lh_module module;
    struct lh_address addresses[MOST_ROWS];
    struct lh_raw_stack stacks[MOST_ROWS];
    uint64_t ids[MOST_ROWS];
};

static struct model *model_start(struct rig *rig, const char *node, uint64_t key, size_t rows,
                                 int64_t interval_ms, int64_t segment)
{
    struct model *model = LH_NEW(test_arena(), struct model, 1);
    *model = (struct model){.node = node,
                            .key = key,
                            .rows = rows,
                            .interval_ms = interval_ms,
                            .segment = segment,
                            .started_unix_ms = rig->now_unix_ms,
                            .module = {test_text("%040x", (unsigned)key), "/bin/app"}};
    for (size_t i = 0; i < rows; i++) {
        model->addresses[i] = (struct lh_address){.module = &model->module, .offset = 16 * (i + 1)};
        model->stacks[i] = (struct lh_raw_stack){.addresses = &model->addresses[i], .depth = 1};
        model->ids[i] = lh_raw_stack_id(&model->stacks[i]);
    }
    rig_greet(rig, node);
    return model;
}

/// Rows come, change and go, and the cohorts widen.
static struct lh_snapshot *model_snapshot(const struct model *model, int64_t step,
                                          struct lh_arena *arena)
{
    struct lh_snapshot *snapshot = LH_NEW(arena, struct lh_snapshot, 1);
    struct lh_row *rows = LH_NEW(arena, struct lh_row, model->rows);
    int64_t age_ms = step * model->interval_ms, width = 1;
    while (age_ms / LH_SECOND_MS >= width * LH_MAX_COHORTS)
        width *= 2;
    *snapshot =
        (struct lh_snapshot){.time_unix_ms = model->started_unix_ms + model->skew_ms + age_ms,
                             .age_ms = age_ms,
                             .sample_bytes = 4096,
                             .cohort_seconds = width,
                             .rows = rows};
    for (size_t i = 0; i < model->rows; i++) {
        int64_t epoch = step / (int64_t)(i % 7 + 1);
        uint64_t dice = lh_hash_add(i, (uint64_t)epoch);
        if (i && dice % 5 == 0)
            continue;
        size_t cohort = (size_t)(epoch * model->interval_ms / LH_SECOND_MS / width);
        struct lh_cohort *cohorts = LH_NEW(arena, struct lh_cohort, cohort + 1);
        cohorts[cohort] = (struct lh_cohort){(int64_t)(dice >> 40) + 1, (int64_t)(dice % 9) + 1};
        rows[snapshot->row_count++] = (struct lh_row){.stack = model->ids[i],
                                                      .live_bytes = cohorts[cohort].bytes,
                                                      .samples = cohorts[cohort].samples,
                                                      .live_count = 3,
                                                      .freed_samples = epoch,
                                                      .cohorts = cohorts,
                                                      .cohort_count = (uint8_t)(cohort + 1)};
    }
    assert_ok(lh_rows_normalize(arena, rows, &snapshot->row_count));
    return snapshot;
}

static void add_stacks(const struct model *model, Lh__Report *report)
{
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    for (size_t i = 0; i < model->rows; i++)
        assert_ok(lh_stack_table_add(&writer, &model->stacks[i]));
    report->stacks = writer.table;
}

static void add_counters(const struct model *model, int64_t time_unix_ms, Lh__Report *report)
{
    struct lh_sample sample = {0};
    lh_sample_add(&sample, LH_COUNTER_PRIVATE, time_unix_ms);
    struct lh_bytes body;
    assert_ok(lh_sample_pack(test_arena(), &sample, &body));
    for (int is_process = 0; is_process < 2; is_process++) {
        Lh__CounterReport *counters = lh_pb_new(test_arena(), &lh__counter_report__descriptor);
        counters->has_process = is_process;
        counters->process = model->key;
        counters->time_unix_ms = time_unix_ms;
        counters->body = lh_pb_of_bytes(body);
        assert_true(LH_PB_ADD(test_arena(), report, counters, counters));
    }
}

static Lh__Report *model_report(const struct model *model, int64_t step)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Report *report = report_new();
    bool is_keyframe = step % model->segment == 0;
    struct lh_snapshot *snapshot = model_snapshot(model, step, &arena);
    if (is_keyframe || model->exit_reason) {
        Lh__ProcessReport *process =
            report_add_process(report, model->key, (int64_t)model->key, "app");
        process->started_unix_ms = model->started_unix_ms + model->skew_ms;
        process->exit_reason = (char *)model->exit_reason;
        process->has_ended_unix_ms = model->exit_reason != NULL;
        process->ended_unix_ms = snapshot->time_unix_ms;
    }
    if (!step)
        add_stacks(model, report);
    report_add_snapshot(report, model->key,
                        is_keyframe ? NULL : model_snapshot(model, step - 1, &arena), snapshot);
    add_counters(model, snapshot->time_unix_ms, report);
    return report;
}

static void send_whole(struct rig *rig, const char *node, Lh__Report *report)
{
    Lh__Ack ack = rig_ingest(rig, test_arena(), node, report);
    assert_int_equal(ack.n_restart_processes + ack.n_missing_stacks, 0);
}

static void catch_up(struct rig *rig, struct model *model)
{
    while (model->started_unix_ms + model->steps * model->interval_ms <= rig->now_unix_ms)
        send_whole(rig, model->node, model_report(model, model->steps++));
}

static void end_with(struct rig *rig, struct model *model, const char *reason)
{
    model->exit_reason = reason;
    send_whole(rig, model->node, model_report(model, model->steps++));
}

/// `model`, if any, reports meanwhile.
static void pass(struct rig *rig, int64_t span_ms, int64_t step_ms, struct model *model)
{
    for (int64_t end_ms = rig->now_unix_ms + span_ms; rig->now_unix_ms < end_ms;) {
        rig->now_unix_ms += step_ms;
        if (model)
            catch_up(rig, model);
        rig_settle(rig);
    }
}

typedef LH_VECTOR(int64_t) steps;

/// The steps whose snapshots are stored. Each must replay, as a query would, to what was sent.
static steps stored_steps(struct rig *rig, const struct model *model)
{
    rig_commit(rig);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    assert_ok(store_begin_read(rig->store, &tx));
    struct process_tail tail;
    assert_ok(store_find_tail(&tx, model->node, model->key, &tail));
    steps found = {0};
    for (struct snapshot_place place = {.age_ms = -1};;) {
        assert_ok(store_find_snapshot_from(&tx, tail.id, place.age_ms + 1, &place));
        if (!place.id)
            return found;
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        struct lh_replay *replay = lh_replay_create();
        struct lh_snapshot replayed;
        assert_ok(store_replay(&tx, place.keyframe_age_ms, &place, replay));
        assert_ok(lh_replay_current(replay, &arena, &replayed));
        lh_replay_destroy(replay);
        int64_t step = place.age_ms / model->interval_ms;
        struct lh_bytes got, sent;
        assert_ok(lh_delta_encode(&arena, NULL, &replayed, &got));
        assert_ok(lh_delta_encode(&arena, NULL, model_snapshot(model, step, &arena), &sent));
        assert_int_equal(got.len, sent.len);
        assert_memory_equal(got.data, sent.data, sent.len);
        struct snapshot_place keyframe;
        assert_ok(store_find_snapshot_from(&tx, tail.id, place.keyframe_age_ms, &keyframe));
        assert_int_equal(keyframe.age_ms, place.keyframe_age_ms);
        assert_true(LH_PUSH(test_arena(), &found, step));
    }
}

static bool has_step(steps found, int64_t step)
{
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i] == step)
            return true;
    return false;
}

static int64_t count_between(steps found, const struct model *model, int64_t newest_ms,
                             int64_t oldest_ms)
{
    int64_t count = 0;
    for (size_t i = 0; i < found.count; i++) {
        int64_t age_ms = (model->steps - 1 - found.items[i]) * model->interval_ms;
        count += age_ms >= newest_ms && age_ms < oldest_ms;
    }
    return count;
}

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
    assert_in_range(rig_number(rig, "SELECT count(*) FROM sample"), 2 * 45 + 54, 2 * 72 + 81);
    assert_in_range(rig_number(rig, "SELECT count(*) FROM node_sample"), 2 * 45 + 54, 2 * 72 + 81);
    rig_close(rig);
}

TEST(expired_history_goes_and_its_partitions_with_it)
{
    struct rig *rig = rig_open(test_store_location(), RETENTION_USUAL, START_MS);
    if (!test_rounds(0, 1))
        rig->job.wanted = (struct retention_policy){LH_DAY_MS, 7 * LH_DAY_MS, 40 * LH_DAY_MS};
    int64_t days = rig->job.wanted.daily_ms / LH_DAY_MS;
    struct model *model = model_start(rig, "a", 1, 4, 6 * LH_HOUR_MS, 3);
    for (int64_t day = 0; day < days + 80; day += 2) {
        rig_commit(rig);
        assert_ok(store_make_partitions(rig->store, rig->now_unix_ms));
        pass(rig, 2 * LH_DAY_MS, 2 * LH_DAY_MS, model);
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

TEST(a_report_that_comes_again_or_comes_late_is_stored_once)
{
    struct rig *rig = rig_open(test_store_location(), SHORT, START_MS);
    struct model *model = model_start(rig, "a", 1, 4, 10 * LH_MINUTE_MS, 10);
    pass(rig, LH_DAY_MS, 3 * LH_HOUR_MS, model);
    static const char rows[] =
        "SELECT (SELECT count(*) FROM snapshot) +"
        " (SELECT count(*) FROM sample) + (SELECT count(*) FROM node_sample)";
    int64_t before = rig_number(rig, rows);
    assert_true(before < 2 * model->steps);
    for (int64_t step = 0; step < model->steps; step++)
        send_whole(rig, "a", model_report(model, step));
    assert_int_equal(rig_number(rig, rows), before);

    // Its agent is cut off for longer than everything is kept, and then goes on with a delta.
    pass(rig, LH_DAY_MS, 3 * LH_HOUR_MS, NULL);
    before = rig_number(rig, rows);
    int64_t first_late = model->steps;
    assert_true(first_late % model->segment != 0);
    catch_up(rig, model);
    assert_int_equal(rig_number(rig, rows), before + 3 * (model->steps - first_late));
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
                        " + (SELECT count(*) FROM module_node)"),
        0);
    rig_close(rig);
}

static void add_binary(struct rig *rig, int64_t module)
{
    assert_ok(
        store_add_file_piece(&rig->tx, module, LH__FILE_PART__BINARY, 0, lh_bytes_of_text("x")));
    module_offsets offsets = {0};
    assert_ok(store_list_unnamed_offsets(&rig->tx, test_arena(), module, MOST_ROWS, &offsets));
    for (size_t i = 0; i < offsets.count; i++) {
        Lh__Location location = LH__LOCATION__INIT;
        location.offset = offsets.items[i];
        assert_ok(store_name_location(&rig->tx, module, &location));
    }
}

TEST(stacks_outlive_their_snapshots_and_one_that_has_gone_is_asked_for)
{
    struct retention_policy policy = {LH_DAY_MS, 2 * LH_DAY_MS, 10 * LH_DAY_MS};
    struct rig *rig = rig_open(test_store_location(), policy, START_MS);
    struct model *old = model_start(rig, "a", 1, 5, LH_HOUR_MS, 3);
    struct model *running = model_start(rig, "a", 2, 3, 12 * LH_HOUR_MS, 2);
    catch_up(rig, old);
    catch_up(rig, running);
    add_binary(rig, 1);
    add_binary(rig, 2);
    pass(rig, 6 * LH_HOUR_MS, 6 * LH_HOUR_MS, old);
    end_with(rig, old, "OOM kill");

    pass(rig, 9 * LH_DAY_MS, LH_DAY_MS, running);
    assert_true(rig_number(rig, "SELECT count(*) FROM location WHERE module = 1") == 5);
    assert_true(rig_number(rig, "SELECT count(*) FROM stack") > 3 + 3);
    assert_int_equal(rig_number(rig, "SELECT min(module) FROM module_piece"), 2);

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

/// The file's, where there is one.
static int64_t stored_bytes(struct rig *rig)
{
    struct stat file;
    if (!store_is_shared(rig->store))
        return stat(rig->location, &file) ? INT64_MAX : file.st_size;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct store_space space;
    assert_ok(store_begin_read(rig->store, &tx));
    assert_ok(store_measure(&tx, &space));
    return space.used_bytes;
}

TEST(a_cap_shrinks_the_store_and_holds_it_but_never_empties_it)
{
    struct rig *rig = rig_open(test_store_location(), RETENTION_USUAL, START_MS);
    struct model *model = model_start(rig, "a", 1, MOST_ROWS, 2 * LH_MINUTE_MS, 8);
    pass(rig, 40 * LH_HOUR_MS, 20 * LH_HOUR_MS, model);
    int64_t cap_bytes = rig->job.max_bytes = stored_bytes(rig) * 3 / 4;
    rig_settle(rig);
    for (int i = 0; i < 8; i++) {
        assert_in_range(stored_bytes(rig), cap_bytes / 2, cap_bytes);
        pass(rig, 2 * LH_HOUR_MS, LH_HOUR_MS, model);
    }
    steps found = stored_steps(rig, model);
    assert_int_equal(found.items[0], 0);
    assert_int_equal(count_between(found, model, 0, LH_HOUR_MS), 30);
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
        cmocka_unit_test(stacks_outlive_their_snapshots_and_one_that_has_gone_is_asked_for),
        cmocka_unit_test(wrong_clocks_neither_wipe_the_history_nor_stop_its_thinning),
        cmocka_unit_test(a_damaged_segment_holds_up_nothing),
        cmocka_unit_test(lapsed_members_and_old_counts_go_but_revocations_stay),
        cmocka_unit_test(of_two_servers_that_plan_at_once_only_one_acts),
        cmocka_unit_test(a_cap_shrinks_the_store_and_holds_it_but_never_empties_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
