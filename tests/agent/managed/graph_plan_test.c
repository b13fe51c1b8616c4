#include "agent/control/inspect/managed_plan.h"
#include "tests/support/check.h"

#define MIB ((int64_t)LH_MIB)

enum { POINTERS = 2000000 }; // of a million objects

static const struct inspection_order types = {.aim = INSPECT_MANAGED_TYPES},
                                     holdings = {.aim = INSPECT_MANAGED_HOLDINGS};

static struct graph_plan plan;

static struct lh_error *fit(const struct inspection_order *order, int64_t node, int64_t cgroup,
                            int64_t own_cgroup)
{
    return graph_plan_fit(order, POINTERS, (struct graph_room){node, cgroup, own_cgroup}, &plan);
}

TEST(with_room_the_buffer_has_a_margin)
{
    assert_ok(fit(&holdings, INT64_MAX, INT64_MAX, INT64_MAX));
    assert_in_range(plan.buffer_bytes, 45 * MIB, 50 * MIB);
    assert_in_range(plan.buffer_mib, 90, 100);
    assert_int_equal(plan.most_buffer_mib, 4095);
}

TEST(the_buffer_never_takes_the_last_of_a_cgroup)
{
    assert_ok(fit(&types, INT64_MAX, 80 * MIB, INT64_MAX));
    assert_int_equal(plan.buffer_mib, 64);
    assert_int_equal(plan.most_buffer_mib, 64);
    struct inspection_order retry = {.aim = INSPECT_MANAGED_TYPES, .buffer_mib = 512};
    assert_ok(fit(&retry, 100 * MIB, INT64_MAX, INT64_MAX));
    assert_int_equal(plan.buffer_mib, 84);
}

TEST(a_refusal_has_the_figures_and_the_place)
{
    assert_fails(fit(&types, INT64_MAX, 40 * MIB, INT64_MAX), LH_LIMIT,
                 "needs about 64 MiB of memory, and its cgroup has only 40 MiB");
    assert_fails(fit(&holdings, 80 * MIB, INT64_MAX, INT64_MAX), LH_LIMIT,
                 "about 102 MiB of memory, and the node has only 80 MiB");
    assert_fails(fit(&holdings, INT64_MAX, INT64_MAX, 30 * MIB), LH_LIMIT,
                 "the agent's cgroup has only 30 MiB");
    assert_fails(graph_plan_fit(&types, 100 * POINTERS,
                                (struct graph_room){INT64_MAX, INT64_MAX, INT64_MAX}, &plan),
                 LH_LIMIT, "a runtime buffers 4 GiB");
}

TEST(a_cgroup_that_may_be_shared_must_hold_the_reader_too)
{
    assert_ok(fit(&types, INT64_MAX, 80 * MIB, 80 * MIB));
    assert_fails(fit(&holdings, INT64_MAX, 80 * MIB, 80 * MIB), LH_LIMIT, "about 102 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_room_the_buffer_has_a_margin),
        cmocka_unit_test(the_buffer_never_takes_the_last_of_a_cgroup),
        cmocka_unit_test(a_refusal_has_the_figures_and_the_place),
        cmocka_unit_test(a_cgroup_that_may_be_shared_must_hold_the_reader_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
