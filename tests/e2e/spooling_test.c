// An agent's spool and its list of servers, as an operator meets them.
#include <glob.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "tests/support/real_fleet.h"

static struct real_fleet fleet;
static struct real_node node;

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    return child_stop(&node.agent, SIGTERM) | child_stop(&fleet.server, SIGTERM);
}

static int64_t number_in(const char *command, const char *path)
{
    return json_integer_value(cli_at(cli_ask(fleet.home, WORDS(command)), path));
}

static struct child start_hoarder(void)
{
    struct child hoarder =
        real_node_run_probed(&node, "shop", 1, WORDS(test_built("tests/hoarder_subject")));
    cli_prompt(&hoarder);
    return hoarder;
}

static void assert_spool_is_private(void)
{
    glob_t files;
    assert_int_equal(glob(test_text("%s/spool/*", node.state), 0, NULL, &files), 0);
    assert_true(files.gl_pathc >= 3); // reports, the tally and the lock
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat file;
        assert_int_equal(stat(files.gl_pathv[i], &file), 0);
        assert_int_equal(file.st_mode & 0777, 0600);
    }
    globfree(&files);
}

static int snapshots_produced(void)
{
    int count = 0;
    for (const char *at = child_errors(&node.agent); (at = strstr(at, "snapshot produced")); at++)
        count++;
    return count;
}

TEST(a_process_that_lived_only_during_an_outage_outlasts_a_kill_of_the_agent_with_its_stacks)
{
    node = real_node_join(&fleet, "east", "--interval 1h --log-level debug");
    struct child sibling = start_hoarder(); // from which the server gets the binary
    cli_ask(fleet.home, WORDS("snapshot"));
    cli_ask(fleet.home, WORDS("top"));
    child_stop(&fleet.server, SIGKILL);
    int earlier = snapshots_produced();
    struct child brief = start_hoarder();
    wait_until(snapshots_produced() == earlier + 1);
    child_write(&brief, "hh");
    assert_int_equal(child_wait(&brief), 0);
    wait_until(snapshots_produced() == earlier + 2);
    child_stop(&node.agent, SIGKILL);
    assert_spool_is_private();

    real_fleet_restart(&fleet);
    real_node_restart(&node);
    const char *const *top = WORDS("top", "--pid", test_text("%d", brief.pid));
    wait_until(cli_total(cli_at(cli_ask(fleet.home, top), "stacks"), "hoard_blocks",
                         "live_bytes") == 16 * LH_MIB);
    assert_int_equal(number_in("status", "dropped_snapshots"), 0);
    child_wait(&sibling);
}

TEST(what_a_full_spool_drops_is_shown_also_after_a_restart)
{
    node = real_node_join(&fleet, "east", "--interval 10ms --spool-size 16K");
    struct child hoarder = start_hoarder();
    child_stop(&fleet.server, SIGKILL);
    wait_until(strstr(child_errors(&node.agent), "dropping the oldest"));
    child_stop(&node.agent, SIGTERM);
    child_wait(&hoarder);

    real_fleet_restart(&fleet);
    node.options = "--interval 1h";
    real_node_restart(&node);
    wait_until(number_in("nodes", "nodes.0.dropped_snapshots") > 0);
    wait_until(number_in("nodes", "nodes.0.backlog_bytes") == 0);
    assert_int_equal(number_in("status", "dropped_snapshots"),
                     number_in("nodes", "nodes.0.dropped_snapshots"));
    struct child status = cli_run(fleet.home, WORDS("status"));
    assert_contains(child_output(&status), "Dropped snapshots: east (");
}

TEST(a_spool_that_cannot_be_written_is_shown_and_reports_still_arrive)
{
    node = real_node_join(&fleet, "east", "--spool-folder /dev/null/spool");
    wait_until(strstr(cli_text(cli_ask(fleet.home, WORDS("nodes")), "nodes.0.spool_problem"),
                      "/dev/null/spool"));
    struct child status = cli_run(fleet.home, WORDS("status"));
    assert_contains(child_output(&status), "Cannot use its spool");
}

TEST(a_spool_has_one_agent)
{
    node = real_node_join(&fleet, "east", "");
    struct child second =
        child_run(WORDS(test_built("bin/leakhound-agent"), "--state", test_folder(),
                        "--spool-folder", test_text("%s/spool", node.state)),
                  (struct child_options){0});
    assert_int_equal(second.status, 1);
    assert_contains(child_errors(&second), "a --spool-folder of its own");
}

/// The port is ours while `*fd` is open, and refuses connections.
static const char *dead_address(int *fd)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(*fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(getsockname(*fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}),
                     0);
    return test_text("127.0.0.1:%d", ntohs(address.sin_port));
}

TEST(agents_and_people_use_whichever_server_answers)
{
    LH_AUTO(lh_close) int first = -1;
    LH_AUTO(lh_close) int second = -1;
    const char *dead = test_text("%s,%s", dead_address(&first), dead_address(&second));
    const char *all = test_text("%s,%s", dead, fleet.address);
    node = real_node_join(&fleet, "east", test_text("--server %s", all));
    const char *home = test_folder();
    const char *token = cli_text(cli_ask(fleet.home, WORDS("token", "--role", "viewer")), "token");
    assert_int_equal(cli_run(home, WORDS("login", "--server", all, "--token", token)).status, 0);
    for (int i = 0; i < 6; i++) // each starts at random
        assert_true(json_is_true(cli_at(cli_ask(home, WORDS("nodes")), "nodes.0.connected")));

    assert_int_equal(child_stop(&fleet.server, SIGTERM), 0);
    struct child refused = cli_run(home, WORDS("nodes"));
    assert_int_equal(refused.status, 1);
    assert_contains(child_errors(&refused), fleet.address);
    assert_contains(child_errors(&refused), strchr(dead, ',') + 1);
    real_fleet_restart(&fleet);
    wait_until(real_fleet_connected(&fleet) == 1);
}

#define WITH_FLEET(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FLEET(
            a_process_that_lived_only_during_an_outage_outlasts_a_kill_of_the_agent_with_its_stacks),
        WITH_FLEET(what_a_full_spool_drops_is_shown_also_after_a_restart),
        WITH_FLEET(a_spool_that_cannot_be_written_is_shown_and_reports_still_arrive),
        WITH_FLEET(a_spool_has_one_agent),
        WITH_FLEET(agents_and_people_use_whichever_server_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
