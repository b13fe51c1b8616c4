#include "agent/probe/freed_counts.h"
#include "base/hash.h"
#include "tests/support/check.h"

static void remember_small_counts(uint64_t count)
{
    static uint64_t next = 1000000;
    while (count--)
        freed_counts_remember(lh_hash_mix(next++), 1);
}

TEST(a_large_count_outlasts_many_small_ones_but_not_for_ever)
{
    remember_small_counts(100000);
    for (uint64_t i = 1; i <= 100; i++)
        freed_counts_remember(lh_hash_mix(i), 30 + i % 2);
    remember_small_counts(100000);
    for (uint64_t i = 1; i <= 100; i++)
        assert_int_equal(freed_counts_recall(lh_hash_mix(i)), 30 + i % 2);
    remember_small_counts(1000000);
    for (uint64_t i = 1; i <= 100; i++)
        assert_int_equal(freed_counts_recall(lh_hash_mix(i)), 0);
}

TEST(a_later_count_replaces_the_earlier_and_no_other_key_gets_it)
{
    remember_small_counts(100000);
    freed_counts_remember(lh_hash_mix(500), 7);
    freed_counts_remember(lh_hash_mix(500), 9);
    assert_int_equal(freed_counts_recall(lh_hash_mix(500)), 9);
    for (uint64_t i = 501; i < 100000; i++)
        assert_int_equal(freed_counts_recall(lh_hash_mix(i)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_count_outlasts_many_small_ones_but_not_for_ever),
        cmocka_unit_test(a_later_count_replaces_the_earlier_and_no_other_key_gets_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
