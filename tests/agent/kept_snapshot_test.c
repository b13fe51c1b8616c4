#include "agent/kept_snapshot.h"
#include "base/hash.h"
#include "proto/delta.h"
#include "proto/size_class.h"
#include "tests/support/check.h"

enum { ROWS = 500 };

/// 0 one time in three, and otherwise of any length up to 32 bits.
static int64_t figure(uint64_t *count)
{
    uint64_t dice = lh_hash_mix(++*count);
    return dice % 3 ? (int64_t)(dice >> (32 + dice % 32)) : 0;
}

static struct lh_bytes keyframe_of(const struct lh_snapshot *snapshot)
{
    struct lh_bytes keyframe;
    assert_ok(lh_delta_encode(test_arena(), NULL, snapshot, &keyframe));
    return keyframe;
}

TEST(any_snapshot_comes_back_as_it_was)
{
    static struct lh_row rows[ROWS];
    static struct lh_cohort cohorts[ROWS][LH_MAX_COHORTS];
    uint64_t count = 0;
    for (size_t i = 0; i < ROWS; i++) {
        rows[i] = (struct lh_row){.stack = lh_hash_mix(i),
                                  .kind = i % LH_KIND_COUNT,
                                  .size_class = i % LH_SIZE_CLASS_COUNT,
                                  .cohort_count = i % (LH_MAX_COHORTS + 1),
                                  .live_bytes = figure(&count),
                                  .live_count = figure(&count),
                                  .samples = figure(&count),
                                  .freed_samples = figure(&count),
                                  .inherited = {figure(&count), figure(&count)},
                                  .cohorts = cohorts[i]};
        for (size_t j = 0; j < LH_MAX_COHORTS; j++)
            cohorts[i][j] = (struct lh_cohort){figure(&count), figure(&count)};
    }
    size_t row_counts[] = {ROWS, 0, 1};
    assert_ok(lh_rows_normalize(test_arena(), rows, &row_counts[0]));
    LH_AUTO(kept_snapshot_deinit) struct kept_snapshot kept = {0};
    for (size_t i = 0; i < LH_COUNT(row_counts); i++) {
        struct lh_snapshot snapshot = {.age_ms = 7,
                                       .cohort_seconds = 2,
                                       .final = true,
                                       .rows = rows,
                                       .row_count = row_counts[i]};
        assert_ok(kept_snapshot_set(&kept, &snapshot));
        struct lh_bytes expected = keyframe_of(&snapshot);
        assert_ok(kept_snapshot_get(&kept, test_arena(), &snapshot));
        assert_int_equal(keyframe_of(&snapshot).len, expected.len);
        assert_memory_equal(keyframe_of(&snapshot).data, expected.data, expected.len);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_snapshot_comes_back_as_it_was)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
