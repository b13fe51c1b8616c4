#include "base/hash.h"
#include "base/key_sort.h"
#include "base/vector.h"
#include "tests/support/check.h"

struct pair {
    uint64_t key, rest;
};

static uint64_t key_of_pair(const void *pair)
{
    return ((const struct pair *)pair)->key;
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    return a->key != b->key ? LH_COMPARE(a->key, b->key) : LH_COMPARE(a->rest, b->rest);
}

TEST(sorting_by_key_agrees_with_sorting_however_the_keys_lie)
{
    static const uint64_t masks[] = {UINT64_MAX, 0, 1, 0xff0, UINT64_C(1) << 63 | 0xf};
    static const size_t counts[] = {0, 1, 16, 17, 18, 1000};
    for (size_t i = 0; i < LH_COUNT(masks) * LH_COUNT(counts); i++) {
        size_t count = counts[i % LH_COUNT(counts)];
        struct pair sorted[1000], expected[1000];
        for (size_t j = 0; j < count; j++)
            sorted[j] = expected[j] =
                (struct pair){lh_hash_add(i, j) & masks[i / LH_COUNT(counts)], lh_hash_mix(j)};
        lh_sort(expected, count, sizeof *expected, compare_pairs);
        lh_sort_by_key(sorted, count, sizeof *sorted, key_of_pair, compare_pairs);
        assert_memory_equal(sorted, expected, count * sizeof *sorted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_by_key_agrees_with_sorting_however_the_keys_lie)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
