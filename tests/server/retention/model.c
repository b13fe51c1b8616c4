#include "tests/server/retention/model.h"

#include "base/hash.h"
#include "base/map.h"
#include "proto/sample.h"
#include "server/store/database/database.h"
#include "server/store/modules.h"
#include "server/store/snapshots.h"
#include "server/store/symbol_files.h"

struct model *model_start(struct rig *rig, const char *node, uint64_t key, size_t rows,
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

struct lh_snapshot *model_snapshot(const struct model *model, int64_t step, struct lh_arena *arena)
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
        if (i && (dice % 5 == 0 || step < model->others_from_step))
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

void add_stacks(const struct model *model, Lh__Report *report)
{
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    size_t count = model->steps < model->others_from_step ? 1 : model->rows;
    for (size_t i = 0; i < count; i++)
        assert_ok(lh_stack_table_add(&writer, &model->stacks[i]));
    report->stacks = writer.table;
}

static void add_counters(const struct model *model, int64_t time_unix_ms, Lh__Report *report)
{
    report_add_size(report, 0, time_unix_ms, time_unix_ms);
    report_add_size(report, model->key, time_unix_ms, time_unix_ms);
}

Lh__Report *model_report(const struct model *model, int64_t step)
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
    if (step == 0 || step == model->others_from_step)
        add_stacks(model, report);
    report_add_snapshot(report, model->key,
                        is_keyframe ? NULL : model_snapshot(model, step - 1, &arena), snapshot);
    add_counters(model, snapshot->time_unix_ms, report);
    return report;
}

void send_whole(struct rig *rig, const char *node, Lh__Report *report)
{
    Lh__Ack ack = rig_ingest(rig, test_arena(), node, report);
    assert_int_equal(ack.n_restart_processes + ack.n_missing_stacks, 0);
}

void catch_up(struct rig *rig, struct model *model)
{
    while (model->started_unix_ms + model->steps * model->interval_ms <= rig->now_unix_ms)
        send_whole(rig, model->node, model_report(model, model->steps++));
}

void end_with(struct rig *rig, struct model *model, const char *reason)
{
    model->exit_reason = reason;
    send_whole(rig, model->node, model_report(model, model->steps++));
}

void pass(struct rig *rig, int64_t span_ms, int64_t step_ms, struct model *model)
{
    for (int64_t end_ms = rig->now_unix_ms + span_ms; rig->now_unix_ms < end_ms;) {
        rig->now_unix_ms += step_ms;
        if (model)
            catch_up(rig, model);
        rig_settle(rig);
    }
}

steps stored_steps(struct rig *rig, const struct model *model)
{
    rig_commit(rig);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    assert_ok(store_begin_read(rig->store, &tx));
    struct process_tail tail;
    assert_ok(store_find_tail(&tx, model->node, model->key, &tail));
    LH_AUTO(lh_map_deinit) struct lh_map stacks = {0};
    struct rows rows = database_query(tx.database, "SELECT id FROM stack", NULL);
    while (rows_next(&rows))
        assert_non_null(lh_map_insert(&stacks, (uint64_t)rows_number(&rows)));
    assert_ok(rows_finish(&rows));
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
        for (size_t i = 0; i < replayed.row_count; i++)
            assert_non_null(lh_map_find(&stacks, replayed.rows[i].stack));
        struct snapshot_place keyframe;
        assert_ok(store_find_snapshot_from(&tx, tail.id, place.keyframe_age_ms, &keyframe));
        assert_int_equal(keyframe.age_ms, place.keyframe_age_ms);
        assert_true(LH_PUSH(test_arena(), &found, step));
    }
}

bool has_step(steps found, int64_t step)
{
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i] == step)
            return true;
    return false;
}

int64_t count_between(steps found, const struct model *model, int64_t newest_ms, int64_t oldest_ms)
{
    int64_t count = 0;
    for (size_t i = 0; i < found.count; i++) {
        int64_t age_ms = (model->steps - 1 - found.items[i]) * model->interval_ms;
        count += age_ms >= newest_ms && age_ms < oldest_ms;
    }
    return count;
}

void add_binary(struct rig *rig, int64_t module, size_t bytes)
{
    uint8_t *noise = LH_NEW(test_arena(), uint8_t, bytes);
    for (size_t i = 0; i < bytes; i++)
        noise[i] = (uint8_t)lh_hash_mix(i);
    stored_modules modules = {0};
    assert_ok(store_list_modules(&rig->tx, test_arena(), &modules));
    Lh__SymbolFile file = LH__SYMBOL_FILE__INIT;
    file.bytes = (int64_t)bytes;
    for (size_t i = 0; i < modules.count; i++)
        if (modules.items[i].id == module)
            file.id = (char *)modules.items[i].module_id;
    struct arrival arrival = {.source = "a"};
    bool is_kept;
    assert_ok(store_add_file_piece(&rig->tx, &arrival, 0, (struct lh_bytes){noise, bytes}, 0));
    assert_ok(store_finish_arrival(&rig->tx, &arrival, &file, &is_kept));
    struct address_page page = {.module = module, .most = MOST_ROWS};
    assert_ok(store_list_addresses(&rig->tx, test_arena(), &page));
    for (size_t i = 0; i < page.offsets.count; i++) {
        Lh__Location location = LH__LOCATION__INIT;
        location.offset = page.offsets.items[i];
        assert_ok(store_name_location(&rig->tx, module, &location));
    }
}
