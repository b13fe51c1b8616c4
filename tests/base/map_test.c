#include "base/hash.h"
#include "base/map.h"
#include "tests/support/check.h"

TEST(a_zeroed_map_is_empty_and_every_key_is_allowed)
{
    LH_AUTO(lh_map_deinit) struct lh_map map = {0};
    assert_null(lh_map_get(&map, 0));
    assert_null(lh_map_next(&map, &(size_t){0}));
    lh_map_remove(&map, 0);
    assert_true(lh_map_put(&map, 0, "first") && lh_map_put(&map, UINT64_MAX, "last"));
    assert_true(lh_map_put(&map, 0, "again"));
    assert_string_equal(lh_map_get(&map, 0), "again");
    assert_string_equal(lh_map_get(&map, UINT64_MAX), "last");
    assert_int_equal(map.count, 2);
}

TEST(a_map_agrees_with_an_array_through_growth_and_removal)
{
    enum { KEYS = 500 };
    uint64_t wanted[KEYS] = {0};
    LH_AUTO(lh_map_deinit) struct lh_map map = {0};
    for (uint64_t step = 1; step <= 50000; step++) {
        uint64_t dice = lh_hash_mix(step), key = dice / 3 % KEYS;
        assert_int_equal(lh_map_find(&map, key) != NULL, wanted[key] != 0);
        if (dice % 3 == 0) {
            lh_map_remove(&map, key);
            wanted[key] = 0;
        } else {
            struct lh_map_entry *entry = lh_map_insert(&map, key);
            assert_non_null(entry);
            assert_int_equal(entry->number, wanted[key]);
            entry->number = wanted[key] = step;
        }
    }
    size_t cursor = 0, walked = 0;
    for (const struct lh_map_entry *entry; (entry = lh_map_next(&map, &cursor)); walked++) {
        assert_int_equal(entry->number, wanted[entry->key]);
        wanted[entry->key] = 0;
    }
    assert_int_equal(walked, map.count);
    assert_memory_equal(wanted, (uint64_t[KEYS]){0}, sizeof wanted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zeroed_map_is_empty_and_every_key_is_allowed),
        cmocka_unit_test(a_map_agrees_with_an_array_through_growth_and_removal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
