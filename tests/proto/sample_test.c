#include <math.h>

#include "proto/fleet.h"
#include "proto/sample.h"
#include "tests/support/check.h"

#define BYTES(text) ((struct lh_bytes){(const uint8_t *)(text), sizeof(text) - 1})

TEST(every_reading_comes_back_as_it_was)
{
    static const int64_t values[] = {0, 1, 1023, 1024, 1025, LH_MOST_READING - 1, LH_MOST_READING};
    struct lh_sample sample = {0}, back;
    for (size_t i = 0; i < LH_COUNT(values); i++)
        lh_sample_add_detail(&sample, LH_COUNTER_OPEN_PILE, test_text("pile %zu", i), values[i]);
    struct lh_bytes body;
    assert_ok(lh_sample_pack(test_arena(), &sample, &body));
    assert_ok(lh_sample_unpack(test_arena(), body, &back));
    assert_int_equal(back.count, sample.count);
    for (size_t i = 0; i < back.count; i++) {
        assert_int_equal(back.readings[i].value, values[i]);
        assert_string_equal(back.readings[i].detail, sample.readings[i].detail);
    }
}

TEST(a_counter_from_a_later_release_is_passed_over_but_damage_is_refused)
{
    struct lh_sample sample;
    assert_ok(lh_sample_unpack(test_arena(), BYTES("\x0a\x02\x7e\x02\x12\x02\x04\x06"), &sample));
    assert_int_equal(sample.count, 1);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_PRIVATE), 3);
    assert_fails(lh_sample_unpack(test_arena(), BYTES("\x0a\x01\x02"), &sample), LH_MALFORMED,
                 "1 keys and 0 values");
    assert_fails(lh_sample_unpack(test_arena(), BYTES("\x0a\x01\x03\x12\x01\x02"), &sample),
                 LH_MALFORMED, "lacks its detail");
    assert_fails(lh_sample_unpack(test_arena(),
                                  BYTES("\x0a\x01\x02\x12\x08\xff\xff\xff\xff\xff\xff\xff\x7f"),
                                  &sample),
                 LH_MALFORMED, "out of range");
}

static void add(struct lh_counters *counters, enum lh_counter counter, int64_t time, double value)
{
    assert_ok(
        lh_counters_add(test_arena(), counters, counter, NULL, (struct lh_point){time, value}));
}

TEST(a_detail_cannot_pass_for_a_plain_counter_nor_be_missing_from_a_kind)
{
    struct lh_counters counters = {0};
    struct lh_point point = {1, 7};
    assert_ok(lh_counters_add(test_arena(), &counters, LH_COUNTER_PRIVATE, "other", point));
    assert_ok(lh_counters_add(test_arena(), &counters, LH_COUNTER_OPEN_PILE, "", point));
    add(&counters, LH_COUNTER_NODE_SLAB_CACHE, 1, 7);
    add(&counters, LH_COUNTER_PRIVATE, 1, 500);
    assert_int_equal(counters.series.count, 1);
    assert_int_equal(lh_counters_latest(&counters, LH_COUNTER_PRIVATE), 500);
}

TEST(headroom_is_that_of_the_nearer_limit_that_still_holds)
{
    struct lh_fleet fleet = {0};
    struct lh_history process = {.node = "n"};
    struct lh_node_history node = {.name = "n"};
    assert_true(isnan(lh_fleet_headroom(&fleet, &process).bytes));
    add(&node.counters, LH_COUNTER_NODE_AVAILABLE, 1, 500);
    assert_true(LH_PUSH(test_arena(), &fleet.nodes, node));
    add(&process.counters, LH_COUNTER_CGROUP_USED, 1, 900);
    add(&process.counters, LH_COUNTER_CGROUP_LIMIT, 1, 1000);
    assert_true(lh_fleet_headroom(&fleet, &process).is_cgroup);
    assert_int_equal(lh_fleet_headroom(&fleet, &process).bytes, 100);
    add(&process.counters, LH_COUNTER_CGROUP_USED, 2, 900);
    assert_int_equal(lh_fleet_headroom(&fleet, &process).bytes, 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reading_comes_back_as_it_was),
        cmocka_unit_test(a_counter_from_a_later_release_is_passed_over_but_damage_is_refused),
        cmocka_unit_test(a_detail_cannot_pass_for_a_plain_counter_nor_be_missing_from_a_kind),
        cmocka_unit_test(headroom_is_that_of_the_nearer_limit_that_still_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
