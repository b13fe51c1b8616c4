// Two servers on one PostgreSQL, each with an agent. The first has every job until it dies.
#include <signal.h>

#include "base/text.h"
#include "server/store/schedules.h"
#include "tests/support/postgres.h"
#include "tests/support/real_fleet.h"

enum { SHELF_BYTES = 20000 * 2000 };

static const char *url, *options[] = {"--database", NULL, NULL};
static struct real_fleet first, second;
static struct real_node east, west; // of the first, and of the second

static int set_up(LH_UNUSED void **state)
{
    options[1] = url = postgres_new_database(postgres_start());
    first = real_fleet_start(options);
    second = real_fleet_start(options);
    east = real_node_join(&first, "east", "--interval 1h --allow-attach");
    west = real_node_join(&second, "west", "--interval 1h --allow-attach --allow-dump --allow-why");
    wait_until(real_fleet_connected(&first) == 2 && real_fleet_connected(&second) == 2);
    return 0;
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

/// The entry of `fleet` in the status that `asked` gives; NULL if it has none.
static json_t *server_in(const struct real_fleet *asked, const struct real_fleet *fleet)
{
    json_t *servers = cli_at(cli_ask(asked->home, WORDS("status")), "servers");
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const char *port = strrchr(cli_text(json_array_get(servers, i), "name"), ':');
        if (lh_text_equal(port, strrchr(fleet->address, ':')))
            return json_array_get(servers, i);
    }
    return NULL;
}

static size_t jobs_of(const struct real_fleet *fleet)
{
    return json_array_size(cli_at(server_in(fleet, fleet), "jobs"));
}

static struct child start_depot(const struct real_node *node, const char *service,
                                const char *program)
{
    struct child depot = real_node_run_probed(node, service, 1, WORDS(test_built(program)));
    child_write(&depot, "s");
    wait_until(*child_output(&depot));
    return depot;
}

static void assert_snapshot_is_named(const struct real_fleet *asked, const char *service)
{
    json_t *taken = cli_ask(asked->home, WORDS("snapshot", "--service", service));
    assert_int_equal(json_array_size(cli_at(taken, "snapshots")), 1);
    json_t *top = cli_ask(asked->home, WORDS("top", "--service", service));
    assert_int_equal(cli_total(cli_at(top, "stacks"), "stock_shelves", "live_bytes"), SHELF_BYTES);
}

TEST(a_dump_comes_through_the_other_server)
{
    struct child hoarder =
        real_node_run(&west, "hoarder", WORDS(test_built("tests/hoarder_subject")));
    child_write(&hoarder, "rr");
    wait_until(strlen(child_output(&hoarder)) == 2);
    json_t *saved = cli_ask(first.home, WORDS("dump", "--service", "hoarder", "--output",
                                              test_text("%s/core", test_folder())));
    assert_string_equal(cli_text(saved, "dump.node"), "west");
    assert_in_range(number_at(saved, "fetched_bytes"), 16 * LH_MIB, 20 * LH_MIB);
    assert_int_equal(child_wait(&hoarder), 0);
}

TEST(each_server_lists_both_with_their_nodes_and_jobs)
{
    json_t *other = server_in(&second, &first);
    assert_true(json_is_false(cli_at(other, "answering")));
    assert_int_equal(number_at(other, "nodes_connected"), 1);
    assert_true(json_is_true(cli_at(server_in(&second, &second), "answering")));
    assert_true(jobs_of(&first) >= 9);
    assert_int_equal(jobs_of(&second), 0);
    json_t *nodes = cli_ask(second.home, WORDS("nodes"));
    assert_true(json_is_true(cli_at(nodes, "nodes.0.connected")));
    assert_true(json_is_true(cli_at(nodes, "nodes.1.connected")));
    struct child text = cli_run(second.home, WORDS("status"));
    assert_contains(child_output(&text), "(this one)");
    assert_contains(child_output(&text), "naming");
    struct child backup = cli_run(first.home, WORDS("backup", test_text("%s/b", test_folder())));
    assert_int_equal(backup.status, 1);
    assert_contains(child_errors(&backup), "pg_dump");
}

TEST(snapshots_binaries_and_the_wait_for_names_cross_servers)
{
    // The first names it, from a file of the second's agent, for a query of the second.
    struct child one = start_depot(&west, "one", "tests/other_depot_subject");
    assert_snapshot_is_named(&second, "one");
    assert_snapshot_is_named(&first, "one");
    struct child other = start_depot(&east, "other", "tests/depot_subject");
    assert_snapshot_is_named(&second, "other");
    child_wait(&one);
    child_wait(&other);
}

TEST(control_and_counters_cross_servers)
{
    struct child depot = start_depot(&west, "switched", "tests/depot_subject");
    json_t *reply = cli_ask(first.home, WORDS("detach", "--service", "switched"));
    assert_string_equal(cli_text(reply, "processes.0.outcome"), "detached");
    reply = cli_ask(first.home, WORDS("attach", "--service", "switched"));
    assert_string_equal(cli_text(reply, "processes.0.outcome"), "changed");
    assert_string_equal(cli_text(reply, "processes.0.node"), "west");
    struct child enable = cli_run(first.home, WORDS("enable", "shop.service", "--node", "west"));
    assert_contains(test_text("%s%s", child_output(&enable), child_errors(&enable)),
                    "allow-enable");

    const char *count = "SELECT sum(samples) FROM node_sample WHERE node = 'west'";
    const char *before = postgres_ask(url, count);
    cli_ask(first.home, WORDS("counters", "--now", "--node", "west"));
    assert_string_not_equal(postgres_ask(url, count), before);
    child_wait(&depot);
}

TEST(a_scan_and_the_names_of_its_roots_cross_servers)
{
    struct child attic = real_node_run(&west, "attic", WORDS(test_built("tests/attic_subject")));
    wait_until(*child_output(&attic));
    json_t *reply = cli_ask(first.home, WORDS("why", "--service", "attic"));
    assert_string_equal(cli_text(reply, "node"), "west");
    assert_string_equal(cli_text(reply, "holders.0.root"), "shelves");
    child_wait(&attic);
}

TEST(a_trigger_added_on_one_server_reaches_the_agents_of_both)
{
    cli_ask(second.home, WORDS("trigger", "add", "big", "--service", "shop", "--above", "1G"));
    wait_until(number_at(cli_ask(second.home, WORDS("trigger", "list", "big")),
                         "triggers.0.nodes_holding") == 2);
}

/// As if no server had looked at the clock for two days.
static void make_overdue(const char *name)
{
    struct store *store;
    assert_ok(store_open(url, &store));
    struct transaction tx;
    assert_ok(store_begin_write(store, &tx));
    Lh__StoredSchedule *stored;
    assert_ok(store_find_schedule(&tx, test_arena(), name, &stored));
    stored->seen_unix_ms -= 2 * LH_DAY_MS;
    for (size_t i = 0; i < stored->n_served_unix_ms; i++)
        stored->served_unix_ms[i] -= 2 * LH_DAY_MS;
    assert_ok(store_put_schedule(&tx, stored));
    assert_ok(transaction_commit(&tx));
    store_close(store);
}

TEST(a_scheduled_run_happens_once)
{
    cli_ask(second.home, WORDS("schedule", "add", "check", "--daily", "04:00"));
    make_overdue("check");
    // Each of these wakes the job, and comes after the run that is made up.
    for (size_t i = 0; i < 2; i++) {
        json_t *report = cli_ask((i ? &first : &second)->home, WORDS("schedule", "run", "daily"));
        assert_string_equal(cli_text(report, "state"), "done");
    }
    const char *const *list = WORDS("schedule", "reports", "check");
    wait_until(number_at(cli_ask(second.home, list), "reports_total"));
    assert_string_equal(
        postgres_ask(url, "SELECT sum(attempts) FROM schedule_report WHERE schedule = 'check'"),
        "1");
}

TEST(a_revocation_on_one_server_ends_a_connection_to_the_other)
{
    struct real_node north = real_node_join(&second, "north", "");
    wait_until(real_fleet_connected(&first) == 3);
    cli_ask(first.home, WORDS("access", "revoke", "north"));
    wait_until(strstr(child_errors(&north.agent), "revoked"));
    wait_until(real_fleet_connected(&first) == 2);
    child_stop(&north.agent, SIGTERM);
}

static void assert_second_takes_over(size_t jobs)
{
    wait_until(jobs_of(&second) == jobs);
    wait_until(real_fleet_connected(&second) == 1);
    assert_true(*cli_text(server_in(&second, &first), "lost"));
    struct child text = cli_run(second.home, WORDS("status"));
    assert_contains(child_output(&text), "A server was lost");
}

TEST(a_dead_servers_jobs_move_and_its_agents_are_gone_until_it_is_back)
{
    size_t jobs = jobs_of(&first);
    if (test_rounds(0, 1)) {
        kill(first.server.pid, SIGSTOP);
        assert_second_takes_over(jobs);
        kill(first.server.pid, SIGCONT);
        wait_until(real_fleet_connected(&second) == 2);
        assert_int_equal(jobs_of(&first), 0);
    }
    child_stop(&first.server, SIGKILL);
    assert_second_takes_over(jobs);

    real_fleet_restart(&first);
    wait_until(real_fleet_connected(&second) == 2);
    assert_int_equal(json_array_size(cli_at(cli_ask(second.home, WORDS("status")), "servers")), 2);
    assert_int_equal(jobs_of(&first), 0);
    assert_int_equal(child_stop(&second.server, SIGTERM), 0);
    wait_until(jobs_of(&first) == jobs);
    assert_null(server_in(&first, &second));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_server_lists_both_with_their_nodes_and_jobs),
        cmocka_unit_test(a_dump_comes_through_the_other_server),
        cmocka_unit_test(snapshots_binaries_and_the_wait_for_names_cross_servers),
        cmocka_unit_test(control_and_counters_cross_servers),
        cmocka_unit_test(a_scan_and_the_names_of_its_roots_cross_servers),
        cmocka_unit_test(a_trigger_added_on_one_server_reaches_the_agents_of_both),
        cmocka_unit_test(a_scheduled_run_happens_once),
        cmocka_unit_test(a_revocation_on_one_server_ends_a_connection_to_the_other),
        cmocka_unit_test(a_dead_servers_jobs_move_and_its_agents_are_gone_until_it_is_back),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
