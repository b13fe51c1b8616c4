// Every shape of leak among every healthy shape, in every shape of fleet.
#include "tests/server/analysis/trials.h"

TEST(each_kind_of_leak_is_found_and_nothing_healthy_is)
{
    struct score score = {0};
    for (int fleet = 0; fleet < TRIAL_FLEETS; fleet++)
        for (int seed = 0; seed < test_rounds(4, 30); seed++)
            trial_run(fleet, seed, &score);
    for (int i = 0; i < TRIAL_LEAKS; i++)
        if (!score.planted[i] || 10 * score.found[i] < 7 * score.planted[i])
            fail_msg("%s: found %d of %d", trial_leak_name(i), score.found[i], score.planted[i]);
    for (int i = 0; i < TRIAL_HEALTHY; i++)
        if (score.alarms[i])
            fail_msg("%s: %d false alarms", trial_healthy_name(i), score.alarms[i]);
    struct totals totals = score_totals(&score);
    assert_int_equal(totals.false_alarms, 0);
    assert_true(totals.recall >= 0.96);
    assert_true(totals.median_rate_error <= 0.1);
    assert_true(totals.coverage >= 0.9 && totals.coverage < 1);
}

TEST(four_hundred_megabytes_a_week_rank_first_on_forty_gigabytes)
{
    for (int seed = 0; seed < test_rounds(1, 10); seed++) {
        assert_true(trial_run_headline(5, seed));
        assert_true(trial_run_headline(1, seed));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_leak_is_found_and_nothing_healthy_is),
        cmocka_unit_test(four_hundred_megabytes_a_week_rank_first_on_forty_gigabytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
