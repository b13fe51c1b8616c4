#include "agent/redial.h"
#include "base/hash.h"
#include "tests/support/check.h"

TEST(waits_double_from_short_to_a_limit)
{
    struct redial redial = {0};
    int64_t now_ms = 1000;
    const int64_t longest[] = {250, 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000};
    for (size_t i = 0; i < LH_COUNT(longest); i++) {
        redial_failed(&redial, LH_UNAVAILABLE, now_ms, (uint64_t)longest[i]);
        assert_int_equal(redial.due_boot_ms - now_ms, longest[i]);
        now_ms = redial.due_boot_ms;
    }
}

TEST(a_fleet_spreads_over_the_whole_wait)
{
    int in_tenth[11] = {0};
    for (uint64_t node = 0; node < 1000; node++) {
        struct redial redial = {0};
        for (uint64_t i = 0; i < 100; i++)
            redial_failed(&redial, LH_UNAVAILABLE, 0, lh_hash_add(node, i));
        assert_in_range(redial.due_boot_ms, 0, REDIAL_LONGEST_MS);
        in_tenth[redial.due_boot_ms * 10 / REDIAL_LONGEST_MS]++;
    }
    for (int i = 0; i < 10; i++)
        assert_in_range(in_tenth[i], 60, 140);
}

TEST(only_a_stored_report_makes_the_next_try_quick_again)
{
    struct redial redial = {0};
    assert_false(redial_welcomed(&redial));
    for (int i = 0; i < 20; i++)
        redial_failed(&redial, LH_UNAVAILABLE, 0, 0);
    assert_true(redial_welcomed(&redial));
    redial_failed(&redial, LH_UNAVAILABLE, 0, 20000);
    assert_int_equal(redial.due_boot_ms, 20000);
    assert_true(redial_welcomed(&redial));
    redial_acknowledged(&redial);
    redial_failed(&redial, LH_UNAVAILABLE, 0, 20000);
    assert_in_range(redial.due_boot_ms, 0, REDIAL_FIRST_MS);
}

TEST(each_cause_is_news_once_an_outage)
{
    struct redial redial = {0};
    assert_true(redial_failed(&redial, LH_UNAVAILABLE, 0, 0));
    assert_true(redial_failed(&redial, LH_DENIED, 0, 0));
    assert_false(redial_failed(&redial, LH_UNAVAILABLE, 0, 0));
    redial_welcomed(&redial);
    assert_true(redial_failed(&redial, LH_UNAVAILABLE, 0, 0));
}

TEST(each_server_is_tried_before_the_waits_grow)
{
    struct redial redial = {.other_servers = 2, .server = 1};
    for (size_t failure = 1; failure <= 30; failure++) {
        redial_failed(&redial, LH_UNAVAILABLE, 0, REDIAL_FIRST_MS + 1);
        assert_int_equal(redial.server, (1 + failure) % 3);
        assert_int_equal(redial.due_boot_ms > REDIAL_FIRST_MS, failure % 3 == 0);
    }
    assert_int_equal(redial.ceiling_ms, REDIAL_LONGEST_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_double_from_short_to_a_limit),
        cmocka_unit_test(a_fleet_spreads_over_the_whole_wait),
        cmocka_unit_test(only_a_stored_report_makes_the_next_try_quick_again),
        cmocka_unit_test(each_cause_is_news_once_an_outage),
        cmocka_unit_test(each_server_is_tried_before_the_waits_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
