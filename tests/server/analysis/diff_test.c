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
    assert_ok(diff_over_time(test_arena(), &fleet, &query, &reply));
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_are_listed_from_the_largest_rise_to_the_largest_fall),
        cmocka_unit_test(a_time_range_ends_before_a_clean_exit),
        cmocka_unit_test(samples_lost_on_either_side_are_noted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
