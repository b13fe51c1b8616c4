// A short run of the benchmarks' own machinery, with nothing timed.
#include <signal.h>

#include "base/file.h"
#include "tests/bench/fleet/audit.h"
#include "tests/bench/fleet/baseline.h"
#include "tests/bench/fleet/filing.h"
#include "tests/bench/fleet/fill.h"

enum { AGENTS = 24, BYSTANDERS = 20, STACKS = 400, INTERVAL_MS = 500 };

static void check_largest_unprobed(const struct fleet_load *load, const char *const *words)
{
    json_t *reply = cli_ask(load->home, words);
    assert_int_equal(json_array_size(cli_at(reply, "processes")), AGENTS + 3);
    assert_int_equal(json_integer_value(cli_at(reply, "unprobed_total")), AGENTS * BYSTANDERS);
    assert_true(json_is_true(cli_at(reply, "truncated")));
    // Only a quarter of them are this large.
    json_t *last = cli_at(reply, test_text("processes.%d.private_bytes", AGENTS + 2));
    assert_true(json_integer_value(last) >= (int64_t)(32 * LH_MIB));
}

TEST(all_that_a_fleet_sends_is_stored_though_its_server_is_killed)
{
    struct fleet_load *load =
        load_start(test_folder(), (struct cast_plan){AGENTS, BYSTANDERS, STACKS, INTERVAL_MS});
    load_await_settled(load);
    json_t *taken = cli_ask(load->home, WORDS("snapshot"));
    assert_int_equal(json_array_size(cli_at(taken, "snapshots")), AGENTS);
    load_stop_server(load, SIGKILL);
    wait_until(load->stage.unacknowledged >= AGENTS);
    load_start_server(load);
    load_await_settled(load);
    json_t *status = cli_ask(load->home, WORDS("status"));
    assert_int_equal(json_integer_value(cli_at(status, "processes_probed")), AGENTS);
    check_largest_unprobed(load, WORDS("ps", "--limit=3"));
    check_largest_unprobed(load, WORDS("ps", "--limit=3", "--all", "--label=tier=web"));
    json_t *elsewhere = cli_ask(load->home, WORDS("ps", "--label=tier=db"));
    assert_int_equal(json_array_size(cli_at(elsewhere, "processes")), 0);
    load_stop(load);
    assert_true(audit_store(load) > 2L * AGENTS);
    int64_t filed_before = filing_count(load);
    struct filing filing = filing_measure(load, 0, 1);
    assert_true(filing_count(load) - filed_before > 2 * filing.samples);
    assert_in_range(filing.samples, 2 * filing.reports, 3 * filing.reports);

    struct cast *cast = &load->stage.cast;
    struct baseline first = baseline_measure(cast, cast->nodes[0].first_unix_ms, true);
    assert_int_equal(first.blobs, AGENTS * (BYSTANDERS + 3));
    load_destroy(load);
}

TEST(a_crowd_from_one_address_gets_through_the_limit_on_handshakes)
{
    enum { CROWD = 120 };
    if (!test_rounds(0, 1))
        skip(); // the agents' back-off takes a minute
    struct fleet_load *load =
        load_start(test_folder(), (struct cast_plan){CROWD, 0, STACKS, 2 * LH_SECOND_MS});
    load_await_settled(load);
    load->config = test_text("%s/server.conf", test_folder());
    assert_ok(lh_file_replace(load->config, lh_bytes_of_text("max-handshakes = 2"), 0600));
    load_stop_server(load, SIGKILL);
    load_start_server(load);
    load_await_settled(load);
    assert_contains(child_errors(&load->server), "turned 127.0.0.1 away");
    load_stop(load);
    assert_true(audit_store(load) >= CROWD);
    load_destroy(load);
}

TEST(the_planted_leak_of_a_filled_store_is_found_by_name)
{
    const char *folder = test_folder();
    struct store *store = NULL;
    assert_ok(store_open(load_store_path(folder), &store));
    assert_ok(fill_store(store, (struct fill_plan){.service = "shop",
                                                   .processes = 8,
                                                   .snapshots = 70,
                                                   .interval_ms = 20 * LH_MINUTE_MS,
                                                   .stacks = STACKS}));
    store_close(store);
    struct fleet_load *load = load_start(folder, (struct cast_plan){1, 0, STACKS, INTERVAL_MS});
    json_t *leaks = cli_ask(load->home, WORDS("leaks", "--service", "shop"));
    assert_string_equal(cli_text(leaks, "findings.0.verdict"), "leak");
    assert_string_equal(cli_text(leaks, "findings.0.frames.1.function"), PROGRAM_LEAKING_FUNCTION);
    load_stop(load);
    load_destroy(load);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_that_a_fleet_sends_is_stored_though_its_server_is_killed),
        cmocka_unit_test(a_crowd_from_one_address_gets_through_the_limit_on_handshakes),
        cmocka_unit_test(the_planted_leak_of_a_filled_store_is_found_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
