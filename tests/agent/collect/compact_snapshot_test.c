#include "base/hash.h"
#include "proto/delta.h"
#include "proto/size_class.h"
#include "tests/agent/plain_snapshot.h"
#include "tests/support/check.h"

enum { STACKS = 200, ROWS = 3 * STACKS };

/// 0 one time in three, and otherwise of any length up to 32 bits.
static int64_t figure(uint64_t *seed)
{
    uint64_t dice = lh_hash_mix(++*seed);
    return dice % 3 ? (int64_t)(dice >> (32 + dice % 32)) : 0;
}

/// Row `number` as it is in one `version`, with cohorts as wide as that of the snapshot.
static struct lh_row make_row(size_t number, uint64_t version, int64_t cohort_seconds)
{
    uint64_t seed = lh_hash_add(number, version);
    struct lh_cohort *cohorts = LH_NEW(test_arena(), struct lh_cohort, LH_MAX_COHORTS);
    struct lh_row row = {.stack = lh_hash_mix(number % STACKS),
                         .kind = number % LH_KIND_COUNT,
                         .size_class = number % LH_SIZE_CLASS_COUNT,
                         .cohort_count = LH_MAX_COHORTS,
                         .cohorts = cohorts};
    int64_t *figures[] = {&row.live_bytes,    &row.live_count,      &row.samples,
                          &row.freed_samples, &row.inherited.bytes, &row.inherited.samples};
    for (size_t i = 0; i < LH_COUNT(figures); i++)
        *figures[i] = figure(&seed);
    for (size_t second = 0; second < number % (LH_MAX_COHORTS + 1); second++) {
        cohorts[second / (size_t)cohort_seconds].bytes += figure(&seed);
        cohorts[second / (size_t)cohort_seconds].samples += figure(&seed);
    }
    return row;
}

/// Each age lacks a third of the rows, and has a tenth of them in a version of its own.
static struct lh_snapshot make_snapshot(int64_t age_ms, int64_t cohort_seconds, size_t most_rows)
{
    struct lh_row *rows = LH_NEW(test_arena(), struct lh_row, most_rows);
    struct lh_snapshot snapshot = {
        .age_ms = age_ms, .cohort_seconds = cohort_seconds, .final = true, .rows = rows};
    for (size_t i = 0; i < most_rows; i++) {
        uint64_t dice = lh_hash_add((uint64_t)age_ms, i);
        if (dice % 3)
            rows[snapshot.row_count++] = make_row(i, dice % 10 ? 0 : dice, cohort_seconds);
    }
    assert_ok(lh_rows_normalize(test_arena(), rows, &snapshot.row_count));
    return snapshot;
}

static bool has_stack(const struct lh_snapshot *snapshot, size_t row_count, uint64_t stack)
{
    for (size_t i = 0; i < row_count; i++)
        if (snapshot->rows[i].stack == stack)
            return true;
    return false;
}

static void assert_encoded_alike(const struct lh_snapshot *base, const struct lh_snapshot *snapshot)
{
    LH_AUTO(compact_snapshot_deinit) struct compact_snapshot kept = {0};
    LH_AUTO(compact_snapshot_deinit) struct compact_snapshot now = compact_snapshot_of(snapshot);
    if (base) {
        LH_AUTO(compact_snapshot_deinit) struct compact_snapshot then = compact_snapshot_of(base);
        assert_ok(compact_snapshot_copy(&then, &kept));
    }
    struct lh_bytes expected;
    struct compact_body body;
    assert_ok(lh_delta_encode(test_arena(), base, snapshot, &expected));
    assert_ok(compact_snapshot_encode(base ? &kept : NULL, &now, test_arena(), &body));
    assert_int_equal(body.bytes.len, expected.len);
    assert_memory_equal(body.bytes.data, expected.data, expected.len);
    size_t new_count = 0;
    for (size_t i = 0; i < snapshot->row_count; i++) {
        uint64_t stack = snapshot->rows[i].stack;
        if (has_stack(snapshot, i, stack) || (base && has_stack(base, base->row_count, stack)))
            continue;
        assert_true(new_count < body.new_stacks.count);
        assert_int_equal(body.new_stacks.items[new_count++], stack);
    }
    assert_int_equal(body.new_stacks.count, new_count);
}

TEST(keyframes_and_deltas_are_those_of_plain_rows_however_the_cohorts_widen)
{
    static const size_t row_counts[] = {0, 2, ROWS};
    for (size_t i = 0; i < LH_COUNT(row_counts); i++) {
        struct lh_snapshot base = make_snapshot(1, 1, row_counts[i]);
        assert_encoded_alike(NULL, &base);
        for (size_t j = 0; j < LH_COUNT(row_counts); j++) {
            for (int64_t seconds = 1; seconds <= 2 * LH_MAX_COHORTS; seconds *= 2) {
                struct lh_snapshot later = make_snapshot(1 + seconds, seconds, row_counts[j]);
                assert_encoded_alike(&base, &later);
            }
        }
    }
}

TEST(a_row_with_the_same_cohorts_has_changed_if_they_have_widened)
{
    struct lh_snapshot base = make_snapshot(1, 1, ROWS), later = base;
    later.age_ms++;
    later.cohort_seconds *= 2;
    assert_encoded_alike(&base, &later);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keyframes_and_deltas_are_those_of_plain_rows_however_the_cohorts_widen),
        cmocka_unit_test(a_row_with_the_same_cohorts_has_changed_if_they_have_widened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
