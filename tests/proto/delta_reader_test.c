// Bodies that no honest agent writes: each test spoils a good one.
#include "base/calendar.h"
#include "proto/delta.h"
#include "proto/delta_reader.h"
#include "proto/pb.h"
#include "tests/support/check.h"

static const struct lh_cohort one[] = {{100, 1}}, two[] = {{0, 0}, {100, 1}, {100, 1}};

#define ROW(id, born, count, held)                                                                 \
    {                                                                                              \
        .stack = (id), .cohorts = (born), .cohort_count = LH_COUNT(born), .samples = (count),      \
        .live_bytes = (held)                                                                       \
    }

static const struct lh_row rows_before[] = {ROW(10, one, 1, 100), ROW(20, one, 1, 100),
                                            ROW(30, one, 1, 100)};
static const struct lh_row rows_after[] = {ROW(10, two, 2, 200), ROW(30, one, 1, 100),
                                           ROW(40, one, 1, 100), ROW(50, two, 2, 200)};
static const struct lh_snapshot before = {
    .age_ms = 1000, .cohort_seconds = 2, .rows = rows_before, .row_count = LH_COUNT(rows_before)};
static const struct lh_snapshot after = {
    .age_ms = 5000, .cohort_seconds = 2, .rows = rows_after, .row_count = LH_COUNT(rows_after)};

static struct lh_bytes encode(const struct lh_snapshot *base, const struct lh_snapshot *snapshot)
{
    struct lh_bytes body = {0};
    assert_ok(lh_delta_encode(test_arena(), base, snapshot, &body));
    return body;
}

static Lh__Delta *good(const struct lh_snapshot *base)
{
    Lh__Delta *delta;
    assert_ok(lh_pb_unpack(test_arena(), &lh__delta__descriptor, encode(base, &after), &delta));
    return delta;
}

static struct lh_bytes pack(const Lh__Delta *delta)
{
    struct lh_bytes body = {0};
    assert_ok(lh_pb_pack(test_arena(), &delta->base, &body));
    return body;
}

static struct lh_error *replay_after_base(struct lh_bytes body)
{
    struct lh_replay *replay = lh_replay_create();
    assert_ok(lh_replay_apply(replay, encode(NULL, &before)));
    struct lh_error *err = lh_replay_apply(replay, body);
    if (err)
        assert_fails(lh_replay_current(replay, test_arena(), &(struct lh_snapshot){0}),
                     LH_NOT_FOUND, "keyframe");
    lh_replay_destroy(replay);
    return err;
}

static struct lh_error *inspect(struct lh_bytes body)
{
    return lh_delta_inspect(test_arena(), body, &(struct lh_delta_summary){0});
}

/// Makes `change` to a good delta, which is then refused with or without its base.
#define assert_refused(base, change, code, words)                                                  \
    do {                                                                                           \
        Lh__Delta *delta = good(base);                                                             \
        change;                                                                                    \
        assert_fails(inspect(pack(delta)), code, words);                                           \
        assert_fails(replay_after_base(pack(delta)), code, words);                                 \
    } while (0)

/// The same, where only the base can show the fault.
#define assert_refused_on_replay(change, words)                                                    \
    do {                                                                                           \
        Lh__Delta *delta = good(&before);                                                          \
        change;                                                                                    \
        assert_ok(inspect(pack(delta)));                                                           \
        assert_fails(replay_after_base(pack(delta)), LH_MALFORMED, words);                         \
    } while (0)

TEST(a_body_that_is_cut_short_is_refused)
{
    struct lh_bytes body = encode(&before, &after);
    assert_ok(replay_after_base(body));
    while (body.len--) {
        struct lh_error *err = replay_after_base(body);
        assert_non_null(err);
        lh_error_free(err);
    }
}

TEST(a_heading_must_be_in_range)
{
    assert_refused(NULL, delta->time_unix_ms = -1, LH_MALFORMED, "time cannot be -1");
    assert_refused(NULL, delta->time_unix_ms = LH_LATEST_UNIX_MS + 1, LH_MALFORMED, "time");
    assert_refused(NULL, delta->age_ms = INT64_MIN, LH_MALFORMED, "age");
    assert_refused(NULL, delta->sample_bytes = -1, LH_MALFORMED, "sampling");
    assert_refused(NULL, delta->cohort_seconds = INT64_MAX, LH_MALFORMED, "width");
    assert_refused(NULL, delta->cohort_seconds = 0, LH_MALFORMED, "no width");
    assert_refused(NULL, LH_PB_SET(delta, lost_samples, -1), LH_MALFORMED, "lost");
}

TEST(a_base_must_be_possible)
{
    assert_refused(NULL, LH_PB_SET(delta, base_row_count, 1), LH_MALFORMED, "no base");
    assert_refused(&before, delta->since_base_ms = 0, LH_MALFORMED, "impossible age");
    assert_refused(&before, delta->since_base_ms = 5001, LH_MALFORMED, "impossible age");
    assert_refused(&before, delta->base_row_count = LH_MAX_ROWS, LH_LIMIT, "262145 rows");
    assert_refused(&before, delta->touched[1] += 4, LH_MALFORMED, "beyond its base");
    assert_refused(&before, delta->touched[0] = UINT32_MAX - 1, LH_MALFORMED, "beyond its base");
    assert_refused_on_replay(delta->cohort_seconds = 1, "narrow");
}

TEST(columns_must_fit_each_other)
{
    assert_refused(&before, delta->n_touched = 0, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_added_stacks--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_added_classes--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_cell_counts--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_count_surprises--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_freed_changes--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_cells--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_sample_changes--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->n_byte_surprises--, LH_MALFORMED, "lengths");
    assert_refused(&before, delta->cell_counts[0] = UINT32_MAX, LH_MALFORMED, "lengths");
}

TEST(rows_and_cohorts_must_be_known_and_in_order)
{
    assert_refused(&before, delta->added_stacks[1] = 40, LH_MALFORMED, "rows out of order");
    assert_refused(&before, delta->added_stacks[1] = 39, LH_MALFORMED, "rows out of order");
    assert_refused(&before, delta->added_classes[0] = 256 * 8, LH_MALFORMED, "unknown kind");
    assert_refused(&before, delta->added_classes[0] = 7, LH_MALFORMED, "size class");
    assert_refused(&before, delta->cells[2] = LH_CELL_COUNT, LH_MALFORMED, "too many cohorts");
    assert_refused(&before, delta->cells[1] = delta->cells[0], LH_MALFORMED,
                   "cohorts out of order");
    assert_refused_on_replay(delta->added_stacks[0] = 30, "that its base has");
}

TEST(figures_must_be_in_range_and_agree_with_the_totals)
{
    assert_refused(NULL, delta->byte_surprises[0] = INT64_MIN, LH_MALFORMED, "below zero");
    assert_refused(NULL, delta->sample_changes[0] = INT64_MAX, LH_MALFORMED, "above 1 PiB");
    assert_refused(NULL, delta->count_surprises[0] = INT64_MAX, LH_MALFORMED, "above 1 PiB");
    assert_refused(NULL, delta->freed_changes[0] = delta->freed_changes[1] = LH_MAX_QUANTITY,
                   LH_LIMIT, "add up");
    assert_refused(NULL, delta->live_bytes[0]++, LH_MALFORMED, "disagree");
    assert_refused(&before, delta->live_bytes[0] = 299, LH_MALFORMED, "disagree");
    assert_refused(&before, delta->live_bytes[0] = -1, LH_MALFORMED, "below zero");
    assert_refused(&before, delta->live_bytes[0] = INT64_MAX, LH_LIMIT, "1 PiB");
    assert_refused_on_replay(delta->live_bytes[0]++, "disagree");
    assert_refused_on_replay(delta->freed_changes[0] = -1, "below zero");
}

TEST(totals_cannot_wrap_round)
{
    enum { ROWS = 1 << 14 }; // of 2^50 each
    struct lh_row *rows = LH_NEW(test_arena(), struct lh_row, ROWS);
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = (struct lh_row){.stack = i, .samples = 1, .freed_samples = 1};
    struct lh_bytes body = encode(NULL, &(struct lh_snapshot){.rows = rows, .row_count = ROWS});
    Lh__Delta *delta;
    assert_ok(lh_pb_unpack(test_arena(), &lh__delta__descriptor, body, &delta));
    for (size_t i = 0; i < ROWS; i++)
        delta->freed_changes[i] = LH_MAX_QUANTITY;
    assert_fails(inspect(pack(delta)), LH_LIMIT, "add up");
    assert_fails(replay_after_base(pack(delta)), LH_LIMIT, "add up");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_that_is_cut_short_is_refused),
        cmocka_unit_test(a_heading_must_be_in_range),
        cmocka_unit_test(a_base_must_be_possible),
        cmocka_unit_test(columns_must_fit_each_other),
        cmocka_unit_test(rows_and_cohorts_must_be_known_and_in_order),
        cmocka_unit_test(figures_must_be_in_range_and_agree_with_the_totals),
        cmocka_unit_test(totals_cannot_wrap_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
