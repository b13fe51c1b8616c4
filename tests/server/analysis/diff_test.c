#include "server/analysis/diff.h"
#include "tests/server/analysis/fixtures.h"

TEST(changes_are_listed_from_the_largest_rise_to_the_largest_fall)
{
    AUTO_FLEET(before);
    AUTO_FLEET(after);
    fixture_process(&before, "a", 1);
    HOLD(&before, 1, {"same", 50, 1}, {"freed", 70, 7}, {"grown#3@v1", 10, 1});
    fixture_process(&after, "a", 2);
    HOLD(&after, 9, {"same", 50, 1}, {"new", 5, 1}, {"grown#4@v2", 40, 4});
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    Lh__DiffReply *reply;
    assert_ok(diff_between(test_arena(), &before, &after, &query, &reply));
    assert_int_equal(reply->n_stacks, 3);
    assert_int_equal(reply->delta_bytes, -35);
    assert_int_equal(reply->stacks[0]->before_bytes, 10);
    assert_int_equal(reply->stacks[0]->after_bytes, 40);
    assert_int_equal(reply->stacks[0]->delta_count, 3);
    assert_int_equal(reply->stacks[1]->delta_bytes, 5);
    assert_int_equal(reply->stacks[2]->delta_bytes, -70);
    assert_int_equal(reply->after_time_unix_ms - reply->before_time_unix_ms, 8000);

    query.limit = 1;
    assert_ok(diff_between(test_arena(), &before, &after, &query, &reply));
    assert_true(reply->truncated);
    assert_int_equal(reply->n_stacks, 1);
    assert_int_equal(reply->stacks_total, 3);
}

TEST(a_time_range_ends_before_a_clean_exit)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"f", 10, 1});
    HOLD(&fleet, 2, {"f", 500, 1});
    HOLD(&fleet, 3, {"f", 30, 3});
    HOLD(&fleet, 4, {"f", 1, 1})->final = true;
    fixture_process(&fleet, "b", 1);
    HOLD(&fleet, 1, {"f", 1000, 1});
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    Lh__DiffReply *reply;
    assert_ok(diff_between(test_arena(), &fleet, NULL, &query, &reply));
    assert_int_equal(reply->delta_bytes, 20);
    assert_int_equal(reply->processes, 1);
    assert_contains(reply->notes[0], "Left out 1 process with");
}

TEST(samples_lost_on_either_side_are_noted)
{
    AUTO_FLEET(lossy);
    AUTO_FLEET(whole);
    fixture_process(&lossy, "a", 1);
    HOLD(&lossy, 1, {"f", 10, 1})->lost_samples = 1;
    fixture_process(&whole, "a", 2);
    HOLD(&whole, 2, {"f", 30, 3});
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    for (int swap = 0; swap <= 1; swap++) {
        Lh__DiffReply *reply;
        assert_ok(diff_between(test_arena(), swap ? &whole : &lossy, swap ? &lossy : &whole, &query,
                               &reply));
        assert_int_equal(reply->n_notes, 1);
        assert_contains(reply->notes[0], "1 process lost samples");
    }
}

static void hold_samples(struct lh_fleet *fleet, double age_s, int64_t busy, int64_t shrinking)
{
    struct lh_cohort born[] = {{busy << 19, busy}, {shrinking << 19, shrinking}};
    struct lh_row rows[LH_COUNT(born)];
    for (size_t i = 0; i < LH_COUNT(born); i++)
        rows[i] = (struct lh_row){.stack = fixture_stack(fleet, i ? "shrinking" : "busy"),
                                  .live_bytes = born[i].bytes,
                                  .live_count = born[i].bytes,
                                  .samples = born[i].samples,
                                  .cohorts = &born[i],
                                  .cohort_count = i};
    assert_ok(lh_rows_copy_cohorts(&fleet->arena, rows, LH_COUNT(rows)));
    struct lh_snapshot *snapshot = fixture_snapshot(fleet, fleet->processes.items, age_s, rows, 2);
    snapshot->sample_bytes = 1 << 19;
    snapshot->cohort_seconds = 4;
}

TEST(survivors_cancel_only_within_one_process_and_noise_yields_to_the_limit)
{
    AUTO_FLEET(before);
    AUTO_FLEET(after);
    fixture_process(&before, "a", 1);
    hold_samples(&before, 10, 100, 1016);
    struct lh_history *later = fixture_process(&after, "a", 1);
    hold_samples(&after, 20, 125, 1000);
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    query.limit = 1;
    Lh__DiffReply *reply;
    for (int swap = 0; swap <= 1; swap++) {
        assert_ok(diff_between(test_arena(), swap ? &after : &before, swap ? &before : &after,
                               &query, &reply));
        assert_int_equal(reply->stacks_within_noise, 1);
        assert_string_equal(reply->stacks[0]->frames[0]->function, "shrinking");
        assert_false(reply->stacks[0]->within_noise);
        assert_in_range(reply->stacks[0]->noise_bytes, (12 << 19) - 16, (12 << 19) + 16);
    }
    later->pid = 2;
    assert_ok(diff_between(test_arena(), &before, &after, &query, &reply));
    assert_int_equal(reply->stacks_within_noise, 2);
}

static void add_profile(struct lh_fleet *fleet, double age_s, int64_t leaked)
{
    if (!fleet->processes.count)
        fixture_process(fleet, "a", 1)->observed_since_unix_ms = 0;
    const int64_t samples[] = {1000, leaked};
    struct lh_row rows[LH_COUNT(samples)];
    for (size_t i = 0; i < LH_COUNT(samples); i++)
        rows[i] = (struct lh_row){.stack = fixture_stack(fleet, i ? "leak" : "cache"),
                                  .live_bytes = samples[i] << 19,
                                  .live_count = samples[i] << 19,
                                  .samples = samples[i]};
    struct lh_snapshot *snapshot = fixture_snapshot(fleet, fleet->processes.items, age_s, rows, 2);
    snapshot->sample_bytes = 1 << 19;
    snapshot->cohort_seconds = 0;
}

TEST(a_stack_that_stands_still_adds_no_noise_to_two_profiles)
{
    AUTO_FLEET(before);
    AUTO_FLEET(after);
    add_profile(&before, 0, 4);
    add_profile(&after, 0, 21);
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    Lh__DiffReply *pair, *series;
    assert_ok(diff_between(test_arena(), &before, &after, &query, &pair));
    assert_in_range(pair->noise_bytes, (15 << 19) - 16, (15 << 19) + 16);
    assert_false(pair->within_noise);
    assert_int_equal(pair->n_notes, 0);

    add_profile(&before, 10, 12);
    assert_ok(diff_between(test_arena(), &before, NULL, &query, &series));
    assert_in_range(series->noise_bytes, (12 << 19) - 16, (12 << 19) + 16);
    assert_true(series->within_noise);
    assert_contains(series->notes[0], "do not show which blocks survived");
}

TEST(exact_figures_have_no_noise_and_bare_ones_have_an_unknown_amount)
{
    AUTO_FLEET(fleet);
    struct lh_history *process = fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"f", 1000, 0});
    HOLD(&fleet, 2, {"f", 1001, 0});
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    Lh__DiffReply *reply;
    assert_ok(diff_between(test_arena(), &fleet, NULL, &query, &reply));
    assert_true(reply->stacks[0]->has_noise_bytes && !reply->stacks[0]->within_noise);
    assert_int_equal(reply->noise_bytes, 0);

    process->snapshots.items[0].sample_bytes = 0;
    assert_ok(diff_between(test_arena(), &fleet, NULL, &query, &reply));
    assert_false(reply->stacks[0]->has_within_noise);
    assert_contains(reply->notes[0], "Sampling noise is unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_are_listed_from_the_largest_rise_to_the_largest_fall),
        cmocka_unit_test(a_time_range_ends_before_a_clean_exit),
        cmocka_unit_test(samples_lost_on_either_side_are_noted),
        cmocka_unit_test(survivors_cancel_only_within_one_process_and_noise_yields_to_the_limit),
        cmocka_unit_test(a_stack_that_stands_still_adds_no_noise_to_two_profiles),
        cmocka_unit_test(exact_figures_have_no_noise_and_bare_ones_have_an_unknown_amount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
