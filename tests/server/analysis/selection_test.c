#include "server/analysis/selection.h"
#include "tests/server/analysis/fixtures.h"

static void add_three_processes(struct lh_fleet *fleet)
{
    static char *labels[] = {"zone=east", "tier=web"};
    for (int i = 0; i < 3; i++) {
        struct lh_history *process = fixture_process(fleet, i ? "b" : "a", i < 2 ? 7 : 8);
        process->version = i == 2 ? "2" : NULL;
        process->labels = labels;
        process->label_count = i;
        process->ended = true;
        for (int age_s = 1; age_s <= 1 + i; age_s++)
            HOLD(fleet, age_s, {"f", 1, 1});
    }
}

static size_t count_selected(Lh__Selection select)
{
    AUTO_FLEET(fleet);
    add_three_processes(&fleet);
    assert_ok(selection_apply(&select, &fleet));
    return fleet.processes.count;
}

TEST(every_given_field_must_match)
{
    char *labels[] = {"zone=east", "tier=web"};
    assert_int_equal(count_selected((Lh__Selection){.service = "shop"}), 3);
    assert_int_equal(count_selected((Lh__Selection){.service = "other"}), 0);
    assert_int_equal(count_selected((Lh__Selection){.node = "b"}), 2);
    assert_int_equal(count_selected((Lh__Selection){.version = "2"}), 1);
    assert_int_equal(count_selected((Lh__Selection){.labels = labels, .n_labels = 1}), 2);
    assert_int_equal(count_selected((Lh__Selection){.labels = labels, .n_labels = 2}), 1);
    assert_int_equal(count_selected((Lh__Selection){.node = "b", .has_pid = 1, .pid = 7}), 1);
}

TEST(a_time_range_drops_snapshots_and_the_processes_left_with_none)
{
    AUTO_FLEET(fleet);
    add_three_processes(&fleet);
    Lh__Selection select = LH__SELECTION__INIT;
    LH_PB_SET(&select, since_unix_ms, EPOCH_UNIX_MS + 2000);
    LH_PB_SET(&select, until_unix_ms, EPOCH_UNIX_MS + 2000);
    assert_ok(selection_apply(&select, &fleet));
    assert_int_equal(fleet.processes.count, 2);
    assert_int_equal(fleet.processes.items[1].snapshots.count, 1);
    assert_int_equal(fleet.processes.items[1].snapshots.items[0].age_ms, 2000);
    assert_true(fleet.processes.items[0].ended);
    assert_false(fleet.processes.items[1].ended);
}

TEST(a_pid_on_several_nodes_is_refused)
{
    AUTO_FLEET(fleet);
    add_three_processes(&fleet);
    assert_fails(selection_apply(&(Lh__Selection){.has_pid = 1, .pid = 7}, &fleet), LH_USAGE,
                 "--node");
}

TEST(a_restart_ends_a_process_only_where_ends_are_not_reported)
{
    for (int is_reported = 0; is_reported <= 1; is_reported++) {
        AUTO_FLEET(fleet);
        fixture_process(&fleet, "a", 1)->end_is_reported = is_reported;
        HOLD(&fleet, 5, {"f", 1, 1});
        fixture_process(&fleet, "b", 1);
        HOLD(&fleet, 5, {"f", 1, 1});
        fixture_process(&fleet, "a", 2)->started_unix_ms += 6000;
        HOLD(&fleet, 9, {"f", 1, 1});
        size_t dropped;
        assert_ok(selection_prefer_running(&fleet, &dropped));
        assert_int_equal(dropped, !is_reported);
        assert_string_equal(fleet.processes.items[0].node, is_reported ? "a" : "b");
    }
}

TEST(a_successor_may_start_at_the_last_snapshot_but_no_process_succeeds_itself)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 5, {"f", 1, 1});
    int64_t last_unix_ms = fleet.processes.items[0].snapshots.items[0].time_unix_ms;
    fixture_process(&fleet, "a", 2)->started_unix_ms = last_unix_ms;
    HOLD(&fleet, 9, {"f", 1, 1});
    fixture_process(&fleet, "b", 3);
    HOLD(&fleet, 5, {"f", 1, 1});
    fleet.processes.items[2].started_unix_ms = last_unix_ms;
    size_t dropped;
    assert_ok(selection_prefer_running(&fleet, &dropped));
    assert_int_equal(dropped, 1);
    assert_int_equal(fleet.processes.items[0].pid, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_given_field_must_match),
        cmocka_unit_test(a_time_range_drops_snapshots_and_the_processes_left_with_none),
        cmocka_unit_test(a_pid_on_several_nodes_is_refused),
        cmocka_unit_test(a_restart_ends_a_process_only_where_ends_are_not_reported),
        cmocka_unit_test(a_successor_may_start_at_the_last_snapshot_but_no_process_succeeds_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
