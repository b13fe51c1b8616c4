#include "proto/delta.h"
#include "proto/rows.h"
#include "tests/proto/heap_model.h"
#include "tests/support/check.h"

static struct lh_bytes encode(const struct lh_snapshot *base, const struct lh_snapshot *snapshot)
{
    struct lh_bytes body = {0};
    assert_ok(lh_delta_encode(test_arena(), base, snapshot, &body));
    return body;
}

static void assert_summary_tells_of(struct lh_bytes body, const struct lh_snapshot *base,
                                    const struct lh_snapshot *snapshot)
{
    struct lh_delta_summary summary;
    assert_ok(lh_delta_inspect(test_arena(), body, &summary));
    assert_int_equal(summary.is_keyframe, !base);
    assert_int_equal(summary.base_age_ms, base ? base->age_ms : 0);
    assert_int_equal(summary.base_row_count, base ? base->row_count : 0);
    assert_int_equal(summary.time_unix_ms, snapshot->time_unix_ms);
    assert_int_equal(summary.age_ms, snapshot->age_ms);
    assert_int_equal(summary.row_count, snapshot->row_count);
    assert_int_equal(summary.lost_samples, snapshot->lost_samples);
    assert_int_equal(summary.final, snapshot->final);
    for (Lh__Kind kind = 0; (int)kind < LH_KIND_COUNT; kind++)
        assert_int_equal(summary.live_bytes[kind], lh_snapshot_live_bytes(snapshot, kind));
}

/// Gives the size of the body.
static size_t round_trip(struct lh_replay *replay, const struct lh_snapshot *base,
                         const struct lh_snapshot *snapshot)
{
    struct lh_bytes body = encode(base, snapshot);
    assert_summary_tells_of(body, base, snapshot);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_snapshot rebuilt;
    assert_ok(lh_replay_apply(replay, body));
    assert_ok(lh_replay_current(replay, &arena, &rebuilt));
    assert_same_snapshot(&rebuilt, snapshot);
    struct lh_snapshot packed[2];
    assert_ok(lh_replay_current_packed(replay, &arena, &packed[0]));
    assert_ok(lh_snapshot_pack(&arena, snapshot, &packed[1]));
    assert_int_equal(!packed[0].packed_rows, !packed[1].packed_rows);
    for (size_t i = 0; i < LH_COUNT(packed); i++) {
        assert_ok(lh_snapshot_copy(&arena, &packed[i], &rebuilt));
        assert_same_snapshot(&rebuilt, snapshot);
    }
    return body.len;
}

static size_t round_trip_pair(const struct lh_snapshot *base, const struct lh_snapshot *snapshot)
{
    struct lh_replay *replay = lh_replay_create();
    round_trip(replay, NULL, base);
    size_t len = round_trip(replay, base, snapshot);
    lh_replay_destroy(replay);
    return len;
}

static void churn(struct heap_model *heap, uint64_t births, uint64_t deaths)
{
    for (; deaths && heap->blocks.count; deaths--)
        model_free(heap, model_random(heap, heap->blocks.count));
    for (; births; births--)
        model_allocate(heap, (uint32_t)model_random(heap, heap->site_count));
}

TEST(histories_of_a_heap_come_back_exactly)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct heap_model heap = {seed, 3 * (uint32_t)seed, .sample_bytes = seed % 2 ? 1 : 524288};
        struct lh_replay *replay = lh_replay_create();
        churn(&heap, model_random(&heap, 30), 0);
        for (size_t i = 0; i < heap.blocks.count; i++)
            heap.blocks.items[i].born_ms = -1;
        struct lh_snapshot base;
        for (int step = 0; step < 40; step++) {
            heap.age_ms += 1 + (int64_t)model_random(&heap, 1U << model_random(&heap, 22));
            churn(&heap, model_random(&heap, 40), model_random(&heap, 40));
            struct lh_snapshot snapshot = model_snapshot(&heap);
            snapshot.lost_samples = step / 10;
            snapshot.final = step == 39;
            round_trip(replay, step % 25 ? &base : NULL, &snapshot);
            base = snapshot;
        }
        lh_replay_destroy(replay);
    }
}

static int64_t any_figure(struct heap_model *dice)
{
    return model_random(dice, 3) ? (int64_t)model_random(dice, 1ULL << model_random(dice, 41)) : 0;
}

/// Its totals, cohorts and samples have nothing to do with each other, as in some files.
static struct lh_snapshot unruly_snapshot(struct heap_model *dice, int64_t cohort_seconds)
{
    struct lh_snapshot snapshot = {.age_ms = ++dice->age_ms,
                                   .sample_bytes = any_figure(dice),
                                   .cohort_seconds = cohort_seconds,
                                   .row_count = model_random(dice, 12)};
    struct lh_row *rows = LH_NEW(test_arena(), struct lh_row, snapshot.row_count);
    for (size_t i = 0; i < snapshot.row_count; i++) {
        struct lh_cohort *cohorts = LH_NEW(test_arena(), struct lh_cohort, LH_MAX_COHORTS);
        for (size_t j = 0; j < LH_MAX_COHORTS; j++)
            cohorts[j] = (struct lh_cohort){any_figure(dice), any_figure(dice)};
        rows[i] = (struct lh_row){
            .stack = model_random(dice, 8) - 4,
            .cohort_count = cohort_seconds ? (uint8_t)model_random(dice, LH_MAX_COHORTS + 1) : 0,
            .live_bytes = any_figure(dice),
            .live_count = any_figure(dice),
            .samples = any_figure(dice),
            .freed_samples = any_figure(dice),
            .inherited = {any_figure(dice), any_figure(dice)},
            .cohorts = cohorts,
        };
    }
    assert_ok(lh_rows_normalize(test_arena(), rows, &snapshot.row_count));
    snapshot.rows = rows;
    return snapshot;
}

TEST(figures_that_defy_prediction_come_back_exactly)
{
    struct heap_model dice = {.seed = 7};
    for (int pair = 0; pair < 1000; pair++) {
        int64_t width = (int64_t)model_random(&dice, 4);
        struct lh_snapshot base = unruly_snapshot(&dice, width);
        struct lh_snapshot next = unruly_snapshot(&dice, width + (int64_t)model_random(&dice, 9));
        round_trip_pair(&base, &next);
    }
}

TEST(the_largest_total_can_move_to_an_earlier_row)
{
    struct lh_row before[] = {{1, .live_bytes = 1}, {2, .live_bytes = LH_MAX_QUANTITY - 1}};
    struct lh_row after[] = {{1, .live_bytes = LH_MAX_QUANTITY - 1}, {2, .live_bytes = 1}};
    round_trip_pair(&(struct lh_snapshot){.age_ms = 1, .rows = before, .row_count = 2},
                    &(struct lh_snapshot){.age_ms = 2, .rows = after, .row_count = 2});
}

/// 2,000 rows of five samples each, born over an hour.
static struct heap_model grown_heap(void)
{
    struct heap_model heap = {.seed = 1, .site_count = 2000, .sample_bytes = 524288};
    for (uint32_t i = 0; i < 10000; i++) {
        heap.age_ms = (int64_t)model_random(&heap, LH_HOUR_MS);
        model_allocate(&heap, i % heap.site_count);
    }
    heap.age_ms = LH_HOUR_MS;
    return heap;
}

TEST(a_hundred_changed_rows_of_two_thousand_take_about_a_kilobyte)
{
    struct heap_model heap = grown_heap();
    struct lh_snapshot base = model_snapshot(&heap);
    assert_int_equal(base.row_count, 2000);
    heap.age_ms += LH_MINUTE_MS;
    for (uint32_t site = 0; site < 100; site++) {
        model_allocate(&heap, site);
        model_free(&heap, site);
    }
    struct lh_snapshot snapshot = model_snapshot(&heap);
    assert_in_range(round_trip_pair(&base, &snapshot), 100, 1200);
}

TEST(wider_cohorts_alone_change_no_row)
{
    struct heap_model heap = grown_heap();
    struct lh_snapshot base = model_snapshot(&heap);
    heap.age_ms *= 4;
    struct lh_snapshot snapshot = model_snapshot(&heap);
    assert_int_equal(snapshot.cohort_seconds, 4 * base.cohort_seconds);
    assert_in_range(round_trip_pair(&base, &snapshot), 1, 60);
}

TEST(a_summary_lists_only_the_stacks_of_added_rows)
{
    struct lh_row before[] = {{10, .live_bytes = 1}, {30, .live_bytes = 1}};
    struct lh_row after[] = {{10, .live_bytes = 2}, {20, .live_bytes = 1}, {40, .live_bytes = 1}};
    struct lh_bytes body =
        encode(&(struct lh_snapshot){.age_ms = 1, .rows = before, .row_count = 2},
               &(struct lh_snapshot){.age_ms = 2, .rows = after, .row_count = 3});
    struct lh_delta_summary summary;
    assert_ok(lh_delta_inspect(test_arena(), body, &summary));
    assert_int_equal(summary.added_count, 2);
    assert_int_equal(summary.added_stacks[0], 20);
    assert_int_equal(summary.added_stacks[1], 40);
}

TEST(after_an_unknown_base_only_a_keyframe_helps)
{
    struct lh_row row = {1, .live_bytes = 1};
    struct lh_snapshot first = {.age_ms = 0}, second = {.age_ms = 2}, third = {.age_ms = 3}, now;
    struct lh_snapshot twin_of_first = {.age_ms = 0, .rows = &row, .row_count = 1};
    struct lh_replay *replay = lh_replay_create();
    assert_fails(lh_replay_apply(replay, encode(&first, &second)), LH_NOT_FOUND, "unknown");
    round_trip(replay, NULL, &first);
    assert_fails(lh_replay_apply(replay, encode(&second, &third)), LH_NOT_FOUND, "age 2 ms");
    assert_fails(lh_replay_current(replay, test_arena(), &now), LH_NOT_FOUND, "keyframe");
    assert_fails(lh_replay_apply(replay, encode(&first, &second)), LH_NOT_FOUND, "unknown");
    round_trip(replay, NULL, &twin_of_first);
    assert_fails(lh_replay_apply(replay, encode(&first, &second)), LH_NOT_FOUND, "unknown");
    lh_replay_destroy(replay);
}

static struct lh_error *encode_rows(const struct lh_row *rows, size_t count)
{
    struct lh_snapshot snapshot = {.cohort_seconds = 1, .rows = rows, .row_count = count};
    return lh_delta_encode(test_arena(), NULL, &snapshot, &(struct lh_bytes){0});
}

TEST(a_snapshot_that_breaks_the_rules_is_not_written)
{
    struct lh_row disordered[] = {{2, .samples = 1}, {1, .samples = 1}};
    assert_fails(encode_rows(disordered, 2), LH_MALFORMED, "out of order");
    assert_fails(encode_rows(disordered, LH_MAX_ROWS + 1), LH_LIMIT, "262145 rows");
    struct lh_row heavy[] = {{1, .live_bytes = LH_MAX_QUANTITY}, {2, .live_bytes = 1}};
    assert_fails(encode_rows(heavy, 2), LH_LIMIT, "1 PiB");
    assert_fails(encode_rows(&(struct lh_row){.live_bytes = -1}, 1), LH_MALFORMED, "below zero");
    struct lh_row row = {.samples = 1, .cohorts = &(struct lh_cohort){0}, .cohort_count = 1};
    assert_fails(encode_rows(&row, 1), LH_MALFORMED, "empty cohort");
    row.cohort_count = LH_MAX_COHORTS + 1;
    assert_fails(encode_rows(&row, 1), LH_MALFORMED, "too many cohorts");
}

TEST(a_base_must_come_first_and_be_no_wider)
{
    struct lh_snapshot base = {.age_ms = 5, .cohort_seconds = 4};
    struct lh_snapshot narrower = {.age_ms = 6, .cohort_seconds = 2};
    struct lh_bytes body;
    assert_fails(lh_delta_encode(test_arena(), &base, &base, &body), LH_MALFORMED, "before");
    assert_fails(lh_delta_encode(test_arena(), &base, &narrower, &body), LH_MALFORMED, "narrow");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(histories_of_a_heap_come_back_exactly),
        cmocka_unit_test(figures_that_defy_prediction_come_back_exactly),
        cmocka_unit_test(the_largest_total_can_move_to_an_earlier_row),
        cmocka_unit_test(a_hundred_changed_rows_of_two_thousand_take_about_a_kilobyte),
        cmocka_unit_test(wider_cohorts_alone_change_no_row),
        cmocka_unit_test(a_summary_lists_only_the_stacks_of_added_rows),
        cmocka_unit_test(after_an_unknown_base_only_a_keyframe_helps),
        cmocka_unit_test(a_snapshot_that_breaks_the_rules_is_not_written),
        cmocka_unit_test(a_base_must_come_first_and_be_no_wider),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
