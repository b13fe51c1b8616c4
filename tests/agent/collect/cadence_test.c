#include "agent/collect/cadence.h"
#include "tests/support/check.h"

TEST(processes_seen_at_different_times_share_a_tick)
{
    struct cadence cadence = {.interval_ms = 60000, .origin_boot_ms = 123};
    assert_int_equal(cadence_next_boot_ms(&cadence, 200, 0), 60123);
    assert_int_equal(cadence_next_boot_ms(&cadence, 60122, 999999), 60123);
    assert_int_equal(cadence_next_boot_ms(&cadence, 60123, 0), 120123);
}

TEST(a_late_tick_neither_drifts_nor_catches_up)
{
    struct cadence cadence = {.interval_ms = 1000};
    assert_int_equal(cadence_next_boot_ms(&cadence, 1040, 0), 2000);
    assert_int_equal(cadence_next_boot_ms(&cadence, 9500, 0), 10000);
}

TEST(the_gap_grows_with_age_up_to_the_interval)
{
    struct cadence cadence = {.interval_ms = 60000, .first_interval_ms = 1000};
    assert_int_equal(cadence_next_boot_ms(&cadence, 0, 0), 1000);
    assert_int_equal(cadence_next_boot_ms(&cadence, 30000, 30000), 31000);
    assert_int_equal(cadence_next_boot_ms(&cadence, 300000, 300000), 310000);
    assert_int_equal(cadence_next_boot_ms(&cadence, LH_DAY_MS, LH_DAY_MS), LH_DAY_MS + 60000);
}

TEST(a_first_interval_above_the_interval_changes_nothing)
{
    struct cadence cadence = {.interval_ms = 500, .first_interval_ms = 1000};
    assert_int_equal(cadence_next_boot_ms(&cadence, 0, 0), 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_seen_at_different_times_share_a_tick),
        cmocka_unit_test(a_late_tick_neither_drifts_nor_catches_up),
        cmocka_unit_test(the_gap_grows_with_age_up_to_the_interval),
        cmocka_unit_test(a_first_interval_above_the_interval_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
