// The machine of a managed hunt.
#include "proto/allocations.h"
#include "server/jobs/hunts/report.h"
#include "tests/server/hunts/rig.h"

static struct rig *rig;
static struct rig_hunt *hunt;

static void start(size_t nodes, int64_t every_ms)
{
    rig = rig_create(nodes);
    rig->pause_us = 300000;
    for (size_t i = 0; i < nodes; i++)
        model_start(&rig->nodes[i], "shop", LH_MIB, rig->now_unix_ms - LH_DAY_MS);
    Lh__HuntStartQuery *query = rig_query("shop");
    LH_PB_SET(query, kind, LH__KIND__MANAGED);
    LH_PB_SET(query, for_ms, 2 * LH_HOUR_MS);
    LH_PB_SET(query, every_ms, every_ms);
    hunt = rig_start(rig, query);
}

static int tear_down(LH_UNUSED void **state)
{
    rig_destroy(rig);
    return 0;
}

static const Lh__HuntReport *report_after(int64_t minutes)
{
    rig_run(rig, hunt, minutes * LH_MINUTE_MS);
    struct hunt loaded = {test_arena(), rig_record(hunt, test_arena()), rig->now_unix_ms, false};
    return report_make(&loaded, 0);
}

TEST(it_ends_with_the_type_and_its_allocator_and_attaches_to_nothing)
{
    start(3, 5 * LH_MINUTE_MS);
    rig->findings = "LM";
    rig->allocator = "Shop.Cache.\033Add";
    const Lh__HuntReport *report = report_after(60);
    assert_int_equal(report->hunt->ending, HUNT_ENDING(FIRM));
    assert_int_equal(report->hunt->rounds, 3);
    assert_int_equal(report->n_findings, 1);
    const Lh__TypeAllocations *type = report->allocations->types[0];
    assert_int_equal(type->n_allocators, 1);
    assert_int_equal(type->allocators[0]->allocated_bytes, 2 * 3 * LH_MIB);
    assert_contains(lh_allocator_method(type->allocators[0]), "Shop.Cache.");
    assert_lacks(lh_allocator_method(type->allocators[0]), "\033");
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(report->processes[i]->graphs, 3);
        assert_int_equal(report->processes[i]->total_pause_us, 3 * rig->pause_us);
        assert_false(rig->nodes[i].processes[0].has_probe);
    }
}

TEST(it_waits_a_while_for_an_allocator_and_then_says_that_it_saw_none)
{
    start(1, 5 * LH_MINUTE_MS);
    rig->findings = "M";
    const Lh__HuntReport *report = report_after(60);
    assert_int_equal(report->hunt->ending, HUNT_ENDING(FIRM));
    assert_int_equal(report->hunt->rounds, 6);
    assert_contains(report->notes[0], "no method was seen to allocate " RIG_TYPE);
}

TEST(long_pauses_space_the_rounds)
{
    start(1, LH_SECOND_MS);
    rig->pause_us = 1500000;
    assert_int_equal(report_after(5)->hunt->rounds, 1 + 5 * 60 / 30);
}

TEST(a_node_that_refuses_is_reported_and_replaced)
{
    start(6, 5 * LH_MINUTE_MS);
    rig->nodes[0].refuses = true;
    const Lh__HuntReport *report = report_after(11);
    assert_int_equal(report->processes[0]->state, TARGET_STATE(REFUSED));
    assert_contains(report->processes[0]->reason, "allow-heap-graph");
    assert_int_equal(report->hunt->nodes_sampled, 5);
    assert_int_equal(report->hunt->nodes_missing, 0);
    rig->nodes[1].refuses = true;
    assert_int_equal(report_after(10)->processes[1]->state, TARGET_STATE(WATCHED));
    assert_int_equal(report_after(5)->processes[1]->state, TARGET_STATE(REFUSED));
}

TEST(only_a_death_soon_after_a_graph_halts_it)
{
    start(2, 5 * LH_MINUTE_MS);
    report_after(2);
    model_end(rig->nodes[0].processes, "OOM kill", rig->now_unix_ms);
    assert_false(report_after(3)->hunt->has_ending);
    model_end(rig->nodes[1].processes, "OOM kill", rig->now_unix_ms);
    assert_int_equal(report_after(1)->hunt->ending, HUNT_ENDING(HALTED));
}

TEST(a_fault_in_any_turn_does_not_keep_it_from_its_answer)
{
    for (int turns = 0; turns < 14; turns++) {
        for (enum rig_fault fault = 1; fault < RIG_FAULTS; fault++) {
            start(2, 5 * LH_MINUTE_MS);
            rig->findings = "M";
            rig->allocator = "Shop.Cache.Add";
            for (int i = 0; i < turns; i++)
                rig_turn(rig, hunt);
            rig->fault = fault;
            const Lh__HuntReport *report = report_after(60);
            assert_int_equal(report->hunt->state, HUNT_STATE(ENDED));
            assert_int_equal(report->hunt->nodes_sampled, 2);
            assert_int_equal(report->allocations->n_types, 1);
            rig_destroy(rig);
        }
    }
}

TEST(options_of_the_other_kind_are_refused)
{
    Lh__HuntStartQuery *query = rig_query("shop");
    LH_PB_SET(query, max_pause_ms, 1);
    assert_fails(hunt_check_query(query), LH_USAGE, "--max-pause goes with");
    LH_PB_SET(query, kind, LH__KIND__MANAGED);
    LH_PB_SET(query, sample_bytes, 4096);
    assert_fails(hunt_check_query(query), LH_USAGE, "--sample-bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(it_ends_with_the_type_and_its_allocator_and_attaches_to_nothing,
                                  tear_down),
        cmocka_unit_test_teardown(it_waits_a_while_for_an_allocator_and_then_says_that_it_saw_none,
                                  tear_down),
        cmocka_unit_test_teardown(long_pauses_space_the_rounds, tear_down),
        cmocka_unit_test_teardown(a_node_that_refuses_is_reported_and_replaced, tear_down),
        cmocka_unit_test_teardown(only_a_death_soon_after_a_graph_halts_it, tear_down),
        cmocka_unit_test(a_fault_in_any_turn_does_not_keep_it_from_its_answer),
        cmocka_unit_test(options_of_the_other_kind_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
