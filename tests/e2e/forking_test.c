// A pre-forking server under a real agent and server.
#include <signal.h>
#include <stdio.h>

#include "tests/support/real_fleet.h"

enum { ALLOWANCE = 10 };

struct workers {
    pid_t stayer, crasher, failer;
};

static struct workers await_workers(struct child *server)
{
    wait_until(strchr(child_output(server), '\n'));
    char *rest = child_output(server);
    struct workers workers = {.stayer = (pid_t)strtol(rest, &rest, 10)};
    workers.crasher = (pid_t)strtol(rest, &rest, 10);
    workers.failer = (pid_t)strtol(rest, &rest, 10);
    return workers;
}

static void await_end(const char *home, pid_t pid, const char *reason)
{
    const char *const *words = WORDS("ps", "--all", "--pid", test_text("%d", pid));
    wait_until(strcmp(cli_text(cli_ask(home, words), "processes.0.exit_reason"), reason) == 0);
}

static int64_t left_out(const char *home)
{
    return json_integer_value(cli_at(cli_ask(home, WORDS("status")), "history.processes_left_out"));
}

TEST(short_lived_workers_are_counted_and_the_ones_that_matter_are_reported)
{
    int count = test_rounds(400, 5000);
    struct real_fleet fleet = real_fleet_start(NULL);
    struct real_node node =
        real_node_join(&fleet, "web-1", test_text("--interval 2s --brief-processes %d", ALLOWANCE));
    struct child server =
        real_node_run_probed(&node, "web", 512 * LH_KIB,
                             WORDS(test_built("tests/forking_subject"), test_text("%d", count)));
    struct workers workers = await_workers(&server);
    await_end(fleet.home, workers.crasher, "killed by SIGKILL");
    await_end(fleet.home, workers.failer, "exit status 3");
    json_t *stayer = cli_await_process(fleet.home, workers.stayer, "mode", "sampled");
    assert_true(json_integer_value(cli_at(stayer, "age_seconds")) >= 1);
    json_t *heap = cli_ask(fleet.home, WORDS("top", "--pid", test_text("%d", workers.crasher)));
    assert_true(cli_total(cli_at(heap, "stacks"), "serve_request", "live_bytes") > 0);

    // A probe whose agent is too busy to take its offer is never seen, so a few may be in neither.
    wait_until(left_out(fleet.home) >= count / 2);
    json_t *listing = cli_ask(fleet.home, WORDS("ps", "--all", "--service", "web"));
    int64_t listed = (int64_t)json_array_size(cli_at(listing, "processes"));
    assert_in_range(listed, ALLOWANCE + 3, ALLOWANCE + 3 + count / 20);
    assert_true(listed + left_out(fleet.home) <= count + 4);
    struct child shown = cli_run(fleet.home, WORDS("ps"));
    assert_contains(child_errors(&shown), "Agents left out");

    assert_int_equal(child_wait(&server), 0);
    wait_until(!cli_at(cli_ask(fleet.home, WORDS("ps", "--service", "web")), "processes.0"));
    shown = cli_run(fleet.home, WORDS("status"));
    assert_contains(child_output(&shown), "none of a running process");
    assert_int_equal(child_stop(&node.agent, SIGTERM), 0);
    assert_int_equal(child_stop(&fleet.server, SIGTERM), 0);
}

TEST(run_reports_more_children_than_a_fleets_agent_would)
{
    enum { CHILDREN = 200 };
    char *report = test_text("%s/report.json", test_folder());
    struct child run = cli_run(test_folder(), WORDS("run", "--json", "--report", report, "--",
                                                    test_built("tests/forking_subject"),
                                                    test_text("%d", CHILDREN)));
    assert_int_equal(run.status, 0);
    json_t *live = cli_at(json_load_file(report, 0, NULL), "live_at_exit");
    assert_in_range(json_integer_value(cli_at(live, "processes")), CHILDREN / 2, CHILDREN + 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_lived_workers_are_counted_and_the_ones_that_matter_are_reported),
        cmocka_unit_test(run_reports_more_children_than_a_fleets_agent_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
