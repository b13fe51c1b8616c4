// Triggers from the command line to real processes. The agent's interval is an hour, so only a
// trigger can take the snapshots.
#include <signal.h>

#include "base/file.h"
#include "tests/e2e/memory_cgroup.h"
#include "tests/support/http_receiver.h"
#include "tests/support/real_fleet.h"

enum { MIB = LH_MIB };

static struct real_fleet fleet;
static struct real_node node;

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    node = real_node_join(&fleet, "east", "--interval 1h");
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    return child_stop(&node.agent, SIGTERM) | child_stop(&fleet.server, SIGTERM);
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

/// Each step is 8 MiB.
static void grow(struct child *hoarder, int steps)
{
    size_t answers = strlen(child_output(hoarder)) + (size_t)steps;
    for (int i = 0; i < steps; i++)
        child_write(hoarder, "h");
    wait_until(strlen(child_output(hoarder)) == answers);
}

static struct child start_hoarder(const char *service, bool has_probe)
{
    const char *const *argv = WORDS(test_built("tests/hoarder_subject"));
    struct child hoarder = has_probe ? real_node_run_probed(&node, service, 1, argv)
                                     : real_node_run(&node, service, argv);
    cli_prompt(&hoarder);
    return hoarder;
}

static void make_known(const char *service)
{
    cli_ask(fleet.home, WORDS("counters", "--service", service, "--now"));
}

static void add_trigger(const char *const *words)
{
    json_t *added = cli_ask(fleet.home, words);
    const char *const *list = WORDS("trigger", "list", cli_text(added, "status.trigger.name"));
    wait_until(number_at(cli_ask(fleet.home, list), "triggers.0.nodes_holding") == 1);
}

static json_t *status_of(const char *name)
{
    return cli_at(cli_ask(fleet.home, WORDS("trigger", "list", name)), "triggers.0");
}

static json_t *await_firing(const char *name)
{
    wait_until(json_is_false(cli_at(status_of(name), "firings.0.pending")));
    return cli_at(status_of(name), "firings.0");
}

/// It cannot wait to be welcomed.
static void restart_agent_alone(void)
{
    child_stop(&node.agent, SIGKILL);
    node.agent = child_start(WORDS(test_built("bin/leakhound-agent"), "--state", node.state,
                                   "--address", node.state, "--interval", "1h"),
                             (struct child_options){0});
}

TEST(a_trigger_fires_after_the_server_and_the_agent_were_killed_and_its_snapshot_is_kept)
{
    struct child early = start_hoarder("early", true), shop = start_hoarder("shop", true);
    add_trigger(WORDS("trigger", "add", "first", "--service", "early", "--above", "20M"));
    add_trigger(WORDS("trigger", "add", "big", "--service", "shop", "--above", "36M"));
    child_stop(&fleet.server, SIGKILL);
    grow(&early, 3);
    struct lh_bytes saved;
    wait_until(strstr(child_errors(&node.agent), "trigger first fired"));
    // It is saved just after it is logged. These bytes are the field `service` of a FiringReport.
    wait_until(!lh_file_read(test_arena(), test_text("%s/triggers", node.state), MIB, &saved) &&
               memmem(saved.data, saved.len, "\042\005early", 7));
    restart_agent_alone();
    grow(&shop, 5);
    wait_until(strstr(child_errors(&node.agent), "trigger big fired"));
    assert_lacks(child_errors(&node.agent), "trigger first fired");
    assert_int_equal(child_wait(&shop), 0);

    real_fleet_restart(&fleet);
    json_t *firing = await_firing("big");
    assert_int_equal(number_at(firing, "pid"), shop.pid);
    assert_string_equal(cli_text(firing, "notes.0"), "");
    assert_in_range(number_at(firing, "private_bytes"), 36 * MIB, 60 * MIB);
    json_t *top = cli_ask(fleet.home, WORDS("top", "--pid", test_text("%d", shop.pid), "--until",
                                            cli_text(firing, "snapshot_time")));
    assert_in_range(cli_total(cli_at(top, "stacks"), "hoard_blocks", "live_bytes"), 24 * MIB,
                    40 * MIB);
    json_t *before_restart = await_firing("first");
    assert_string_equal(cli_text(before_restart, "notes.0"), "");
    top = cli_ask(fleet.home, WORDS("top", "--pid", test_text("%d", early.pid), "--until",
                                    cli_text(before_restart, "snapshot_time")));
    assert_in_range(cli_total(cli_at(top, "stacks"), "hoard_blocks", "live_bytes"), 8 * MIB,
                    24 * MIB);
    assert_int_equal(number_at(status_of("first"), "firings_total"), 1);

    struct child text = cli_run(fleet.home, WORDS("trigger"));
    assert_contains(child_output(&text), "big  on 1 of 1 node\n");
    assert_contains(child_output(&text), test_text("shop, pid %d on east\n", shop.pid));
    assert_contains(child_output(&text),
                    test_text("; snapshot %s\n", cli_text(firing, "snapshot_id")));
    assert_contains(child_output(&text), test_text("top --node east --pid %d --until %s\n",
                                                   shop.pid, cli_text(firing, "snapshot_time")));
    cli_ask(fleet.home, WORDS("trigger", "remove", "big"));
    assert_int_equal(cli_run(fleet.home, WORDS("trigger", "list", "big")).status, 1);
    assert_int_equal(child_wait(&early), 0);
}

TEST(a_share_is_of_the_limit_of_the_cgroup_and_an_unprobed_process_gets_its_counters_read)
{
    make_cgroup(100 * (int64_t)MIB);
    struct child free_one = start_hoarder("cart", false), confined = start_hoarder("cart", false);
    confine(confined.pid);
    grow(&free_one, 9);
    make_known("cart");
    add_trigger(WORDS("trigger", "add", "near", "--service", "cart", "--above", "60%"));
    grow(&confined, 8);
    json_t *firing = await_firing("near");
    assert_int_equal(number_at(firing, "pid"), confined.pid);
    assert_int_equal(number_at(firing, "processes"), 1);
    assert_int_equal(number_at(firing, "limit_bytes"), 100 * MIB);
    assert_int_equal(number_at(firing, "threshold_bytes"), 60 * MIB);
    assert_contains(cli_text(firing, "notes.0"), "its counters were read");
    json_t *ps = cli_ask(fleet.home, WORDS("ps", "--pid", test_text("%d", confined.pid)));
    assert_true(number_at(ps, "processes.0.private_bytes") >= 60 * (int64_t)MIB);
    assert_int_equal(child_wait(&confined) | child_wait(&free_one), 0);
}

TEST(a_jump_starts_a_hunt_and_a_webhook_hears_of_both)
{
    struct http_receiver *receiver = http_receiver_start();
    cli_ask(fleet.home, WORDS("notify", "add", "desk", "--webhook", http_receiver_url(receiver),
                              "--service", "till"));
    struct child till = start_hoarder("till", true);
    grow(&till, 4);
    make_known("till");
    add_trigger(WORDS("trigger", "add", "spike", "--service", "till", "--jump", "20M", "--within",
                      "10m", "--action", "hunt"));
    grow(&till, 3);
    json_t *firing = await_firing("spike");
    assert_in_range(number_at(firing, "rise_bytes"), 20 * MIB, 30 * MIB);
    assert_true(json_is_string(cli_at(firing, "snapshot_id")));
    assert_string_equal(cli_text(firing, "notes.0"), "");
    json_t *report = cli_ask(fleet.home, WORDS("hunt", "report", cli_text(firing, "hunt_id")));
    assert_string_equal(cli_text(report, "hunt.cause"), "trigger spike");
    assert_string_equal(cli_text(report, "hunt.select.service"), "till");
    json_t *fired = cli_parse(http_receiver_await_words(receiver, "trigger_fired").body);
    assert_string_equal(cli_text(fired, "subject"), "spike");
    assert_string_equal(cli_text(fired, "details.hunt_id"), cli_text(firing, "hunt_id"));
    cli_ask(fleet.home, WORDS("hunt", "stop"));
    json_t *ended = cli_parse(http_receiver_await_words(receiver, "hunt_ended").body);
    assert_string_equal(cli_text(ended, "subject"), cli_text(firing, "hunt_id"));
    assert_string_equal(cli_text(ended, "details.hunt.ending"), "stopped");
    assert_int_equal(child_wait(&till), 0);
    http_receiver_stop(receiver);
}

TEST(a_damaged_file_costs_only_the_wait_for_the_server)
{
    add_trigger(WORDS("trigger", "add", "vast", "--above", "1T"));
    child_stop(&node.agent, SIGTERM);
    assert_ok(
        lh_file_replace(test_text("%s/triggers", node.state), lh_bytes_of_text("junk"), 0600));
    restart_agent_alone();
    wait_until(strstr(child_errors(&node.agent), "triggers held: "));
    assert_contains(child_errors(&node.agent), "cannot use ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_trigger_fires_after_the_server_and_the_agent_were_killed_and_its_snapshot_is_kept),
        cmocka_unit_test_teardown(
            a_share_is_of_the_limit_of_the_cgroup_and_an_unprobed_process_gets_its_counters_read,
            remove_cgroup),
        cmocka_unit_test(a_jump_starts_a_hunt_and_a_webhook_hears_of_both),
        cmocka_unit_test(a_damaged_file_costs_only_the_wait_for_the_server),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
