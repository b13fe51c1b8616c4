// A network that fails between an agent and the server.
#include "base/units.h"
#include "tests/faults/spool_files.h"

enum { CAP_BYTES = 64 * LH_KIB };

static bool is_connected(const struct trial *trial, const struct trial_node *node)
{
    return json_is_true(cli_at(trial_shown_node(trial, node), "connected"));
}

TEST(spool_fills_during_a_partition_and_drains_whole)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *far = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    struct trial_node *near = trial_add_node(trial, (struct node_plan){0});
    proxy_cut(far->proxy);
    wait_until(!is_connected(trial, far));
    struct child status = cli_run(trial->fleet.home, WORDS("status"));
    assert_contains(child_output(&status), "Not connected: node1");
    size_t before_bytes = spool_files_bytes(far);
    trial_await_taken(far, (size_t)test_rounds(40, 300));
    assert_true(spool_files_bytes(far) > before_bytes);
    trial_await_stored(near);

    proxy_pass(far->proxy, PROXY_ALL, PROXY_ALL);
    trial_drain_agent(far);
    assert_int_equal(spool_files_bytes(far), 0);
    trial_start_agent(far);
    trial_end_whole(trial);
}

/// With acknowledgements held back, the server stores reports that the agent must send again.
TEST(links_that_break_at_any_byte_either_way_repeat_nothing)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    for (int round = 0; round < test_rounds(4, 40); round++) {
        if (round % 2)
            proxy_pass(node->proxy, trial_roll(1000), PROXY_ALL);
        else
            proxy_pass(node->proxy, PROXY_ALL, trial_roll(100));
        trial_await_taken(node, 8);
        proxy_cut(node->proxy);
        proxy_pass(node->proxy, PROXY_ALL, PROXY_ALL);
        trial_await_stored(node);
    }
    trial_end_whole(trial);
}

TEST(full_spool_drops_the_oldest_and_the_count_is_exact_and_shown)
{
    struct trial *trial = trial_begin(NULL);
    struct node_plan plan = {.has_proxy = true,
                             .options = test_text("--spool-size %d", CAP_BYTES),
                             .changes = 60,
                             .gains_no_stacks = true};
    struct trial_node *node = trial_add_node(trial, plan);
    for (int round = 0; round < test_rounds(2, 8); round++) {
        // Reports that were sent, and even stored, are in the spool when it overflows.
        proxy_pass(node->proxy, PROXY_ALL, 0);
        trial_await_taken(node, 3);
        proxy_cut(node->proxy);
        for (int i = 0; i < 20 || !strstr(trial_news(node), "dropping the oldest"); i++) {
            assert_true(i < 1000 && spool_files_bytes(node) <= CAP_BYTES);
            trial_await_taken(node, 1);
        }
        size_t newest = node->account.snapshots.list.count - 1;
        trial_await_taken(node, 2);
        trial_dawdle(20);
        // A new agent dials at once, so that little more is dropped; and it must keep the count.
        trial_stop(&node->real.agent, round % 2 ? SIGKILL : SIGTERM);
        proxy_pass(node->proxy, PROXY_ALL, PROXY_ALL);
        trial_start_agent(node);
        trial_await_stored(node);
        assert_true(node->account.snapshots.list.items[newest].is_acknowledged);
    }
    struct child nodes = cli_run(trial->fleet.home, WORDS("nodes"));
    struct child status = cli_run(trial->fleet.home, WORDS("status"));
    int64_t shown = json_integer_value(cli_at(trial_shown_node(trial, node), "dropped_snapshots"));
    trial_end(trial);
    assert_true(shown > 0);
    assert_int_equal(node->audit.dropped, shown);
    const char *count = test_text("%s", lh_format_count(shown).text);
    assert_contains(child_output(&nodes), "DROPPED");
    assert_contains(child_output(&nodes), test_text(" %s\n", count));
    assert_contains(child_output(&status),
                    test_text("Dropped snapshots: node1 (%s in all)", count));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spool_fills_during_a_partition_and_drains_whole),
        cmocka_unit_test(links_that_break_at_any_byte_either_way_repeat_nothing),
        cmocka_unit_test(full_spool_drops_the_oldest_and_the_count_is_exact_and_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
