#include "base/hash.h"
#include "tests/support/check.h"

TEST(hashes_never_change_between_releases)
{
    assert_int_equal(lh_hash_text(1, "eleven char"), 0xd6d5a0d44db6063U);
}

TEST(order_length_and_boundaries_all_matter)
{
    assert_int_not_equal(lh_hash_add(lh_hash_add(0, 1), 2), lh_hash_add(lh_hash_add(0, 2), 1));
    assert_int_not_equal(lh_hash_text(lh_hash_text(0, "ab"), "c"),
                         lh_hash_text(lh_hash_text(0, "a"), "bc"));
    static const uint8_t zeros[2];
    assert_int_not_equal(lh_hash_bytes(0, (struct lh_bytes){zeros, 1}),
                         lh_hash_bytes(0, (struct lh_bytes){zeros, 2}));
    assert_int_equal(lh_hash_text(5, NULL), lh_hash_text(5, ""));
}

TEST(any_bit_changes_about_half_of_the_result)
{
    for (int bit = 0; bit < 64; bit++) {
        int flipped = 0;
        for (uint64_t value = 0; value < 1000; value++)
            flipped += __builtin_popcountll(lh_hash_mix(value) ^ lh_hash_mix(value ^ 1ULL << bit));
        assert_in_range(flipped, 30000, 34000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_never_change_between_releases),
        cmocka_unit_test(order_length_and_boundaries_all_matter),
        cmocka_unit_test(any_bit_changes_about_half_of_the_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
