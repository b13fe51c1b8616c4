#include "proto/snapshot.h"
#include "tests/proto/heap_model.h"
#include "tests/support/check.h"

TEST(normalizing_sorts_merges_and_trims)
{
    const struct lh_cohort early[] = {{5, 1}}, late[] = {{1, 1}, {2, 1}, {0, 0}};
    struct lh_row rows[] = {
        {.stack = 2, .live_bytes = 5, .samples = 1, .cohorts = early, .cohort_count = 1},
        {.stack = 3, .freed_samples = 9},
        {.stack = 2, .kind = LH__KIND__MMAP, .live_bytes = 4},
        {.stack = 2, .live_bytes = 3, .samples = 2, .cohorts = late, .cohort_count = 3},
        {.stack = 1, .live_bytes = 7},
    };
    const struct lh_row wanted[] = {
        {.stack = 1, .live_bytes = 7},
        {.stack = 2,
         .live_bytes = 8,
         .samples = 3,
         .cohorts = (struct lh_cohort[]){{6, 2}, {2, 1}},
         .cohort_count = 2},
        {.stack = 2, .kind = LH__KIND__MMAP, .live_bytes = 4},
    };
    struct lh_snapshot snapshot = {.rows = rows, .row_count = LH_COUNT(rows)};
    assert_ok(lh_rows_normalize(test_arena(), rows, &snapshot.row_count));
    assert_same_snapshot(&snapshot, &(struct lh_snapshot){.rows = wanted, .row_count = 3});
    assert_int_equal(lh_snapshot_live_bytes(&snapshot, LH__KIND__HEAP), 15);
}

TEST(rows_cannot_be_merged_past_the_limit)
{
    struct lh_row rows[] = {{.live_bytes = LH_MAX_QUANTITY}, {.live_bytes = 1}};
    assert_fails(lh_rows_normalize(test_arena(), rows, &(size_t){2}), LH_LIMIT, "1 PiB");
}

TEST(a_copy_shares_nothing)
{
    struct lh_cohort cohort = {5, 1};
    struct lh_row row = {.live_bytes = 5, .cohorts = &cohort, .cohort_count = 1};
    struct lh_snapshot original = {.age_ms = 3, .rows = &row, .row_count = 1}, copy;
    assert_ok(lh_snapshot_copy(test_arena(), &original, &copy));
    assert_same_snapshot(&copy, &original);
    assert_ptr_not_equal(copy.rows, &row);
    assert_ptr_not_equal(copy.rows->cohorts, &cohort);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normalizing_sorts_merges_and_trims),
        cmocka_unit_test(rows_cannot_be_merged_past_the_limit),
        cmocka_unit_test(a_copy_shares_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
