// A real server on three days of a synthetic service: what people see before and after thinning.
#include <signal.h>

#include "tests/bench/fleet/fill.h"
#include "tests/bench/fleet/program.h"
#include "tests/server/retention/model.h"
#include "tests/support/cli.h"
#include "tests/support/postgres.h"

#define INTERVAL_MS (test_rounds(20, 10) * (int64_t)LH_MINUTE_MS)
#define SNAPSHOTS (3 * LH_DAY_MS / INTERVAL_MS)

enum { PROCESSES = 3 };

struct place {
    const char *state, *home, *location;
};

static struct child start_server(struct place place, const char *option)
{
    bool is_url = strstr(place.location, "://");
    struct child server =
        child_start(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null",
                          "--listen=127.0.0.1:0", "--state", place.state, "--ready-fd=1", option,
                          is_url ? test_text("--database=%s", place.location) : NULL),
                    (struct child_options){0});
    wait_until(*child_output(&server) || child_has_ended(&server));
    assert_false(child_has_ended(&server));
    return server;
}

static struct place fill_place(size_t processes, size_t stacks, int64_t snapshots)
{
    struct place place = {.state = test_folder(), .location = test_database()};
    place.home = test_text("%s/operator", place.state);
    if (!place.location)
        place.location = test_text("%s/leakhound.db", place.state);
    struct store *store = NULL;
    assert_ok(store_open(place.location, &store));
    assert_ok(fill_store(store, (struct fill_plan){.service = "shop",
                                                   .processes = processes,
                                                   .snapshots = snapshots,
                                                   .interval_ms = INTERVAL_MS,
                                                   .stacks = stacks,
                                                   .distinct_heaps = PROCESSES,
                                                   .healthy_heaps = 1,
                                                   .bystanders = 2,
                                                   .leak_bytes_per_hour = 8 * LH_MIB}));
    store_close(store);
    return place;
}

struct answers {
    json_t *leaks, *diff, *counters, *triage;
};

static struct answers ask_all(struct place place)
{
    struct child server = start_server(place, "--keep-all=7d");
    struct answers answers = {cli_ask(place.home, WORDS("leaks", "--service", "shop")),
                              cli_ask(place.home, WORDS("diff", "--service", "shop")),
                              cli_ask(place.home, WORDS("counters", "--node", "shop-1")),
                              cli_ask(place.home, WORDS("triage", "--node", "shop-1"))};
    assert_int_equal(child_stop(&server, SIGTERM), 0);
    return answers;
}

static void assert_same(json_t *before, json_t *after, const char *path)
{
    if (!cli_at(before, path) || !json_equal(cli_at(before, path), cli_at(after, path)))
        fail_msg("%s was %s, and is %s", path, json_dumps(cli_at(before, path), JSON_ENCODE_ANY),
                 json_dumps(cli_at(after, path), JSON_ENCODE_ANY));
}

static void assert_near(json_t *before, json_t *after, const char *path)
{
    int64_t value = (int64_t)json_number_value(cli_at(before, path));
    assert_true(value > 0);
    assert_in_range((int64_t)json_number_value(cli_at(after, path)), value * 9 / 10,
                    value * 11 / 10);
}

TEST(thinned_history_gives_the_same_answers)
{
    struct place place = fill_place(PROCESSES, 100, SNAPSHOTS);
    struct answers before = ask_all(place);
    struct retention_policy policy = {2 * LH_HOUR_MS, 30 * LH_HOUR_MS, 30 * LH_DAY_MS};
    struct rig *rig = rig_open(place.location, policy, lh_now_unix_ms());
    rig_settle(rig);
    rig->now_unix_ms += 2 * LH_HOUR_MS;
    rig_settle(rig);
    assert_true(rig_number(rig, "SELECT count(*) FROM snapshot") < PROCESSES * SNAPSHOTS / 3);
    assert_true(rig_number(rig, "SELECT sum(samples) FROM node_sample") <
                PROCESSES * SNAPSHOTS / 4);
    rig_close(rig);
    struct answers after = ask_all(place);

    assert_string_equal(cli_text(after.leaks, "findings.0.verdict"), "leak");
    assert_int_equal(json_array_size(cli_at(after.leaks, "findings")),
                     json_array_size(cli_at(before.leaks, "findings")));
    for (const char *const *path = WORDS("id", "verdict", "frames", "nodes_growing"); *path; path++)
        assert_same(before.leaks, after.leaks, test_text("findings.0.%s", *path));
    assert_near(before.leaks, after.leaks, "findings.0.fleet_bytes_per_hour");
    assert_same(before.diff, after.diff, "stacks");
    assert_same(before.counters, after.counters, "series.0.name");
    assert_same(before.counters, after.counters, "series.0.pid");
    assert_near(before.counters, after.counters, "series.0.per_hour");
    for (size_t i = 0; i < LH_MAX(json_array_size(cli_at(before.triage, "processes")), 2); i++) {
        assert_same(before.triage, after.triage, test_text("processes.%zu.pid", i));
        assert_same(before.triage, after.triage, test_text("processes.%zu.cause", i));
    }
    assert_near(before.triage, after.triage, "processes.0.bytes_per_hour");
}

TEST(status_shows_the_cap_and_that_it_is_cutting)
{
    struct place place = fill_place(40, 2000, 1);
    struct rig *rig = rig_open(place.location, RETENTION_USUAL, lh_now_unix_ms());
    rig_greet(rig, "shop-0");
    add_binary(rig, 1, 3 * LH_MIB);
    rig_close(rig);
    struct child server = start_server(place, "--max-store-size=4M");
    wait_until(json_is_true(cli_at(cli_ask(place.home, WORDS("status")), "history.cut_by_cap")));
    struct child status = cli_run(place.home, WORDS("status"));
    assert_contains(child_output(&status), "cap of 4.0 MiB");
    assert_contains(child_output(&status), "binaries in use take 3.0 MiB");
    assert_contains(child_output(&status), "Oldest snapshot");
    assert_contains(child_errors(&server), "now keeping all history for");
    assert_int_equal(child_stop(&server, SIGTERM), 0);
}

TEST(status_says_when_only_the_files_of_postgresql_are_over_the_cap)
{
    if (!test_database())
        skip();
    struct place place = fill_place(1, 100, 1);
    struct child server = start_server(place, "--max-store-size=4M"); // an empty one takes more
    wait_until(json_object_get(json_object_get(cli_ask(place.home, WORDS("status")), "history"),
                               "max_store_bytes"));
    struct child status = cli_run(place.home, WORDS("status"));
    assert_contains(child_output(&status), "more than the cap of 4.0 MiB");
    assert_false(json_is_true(cli_at(cli_ask(place.home, WORDS("status")), "history.cut_by_cap")));
    assert_int_equal(child_stop(&server, SIGTERM), 0);
}

static void assert_refused(const char *text, const char *words)
{
    char *path = test_text("%s/server.conf", test_folder());
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
    struct child server = child_run(WORDS(test_built("bin/leakhound-server"), "--config", path,
                                          "--listen=127.0.0.1:0", "--state", test_folder()),
                                    (struct child_options){0});
    assert_int_equal(server.status, 2);
    assert_contains(child_errors(&server), words);
}

TEST(settings_that_make_no_sense_are_refused)
{
    assert_refused("keep-all = 30\n", "line 1");
    assert_refused("keep-daily = 0s\n", "from a minute to 100 years");
    assert_refused("max-store-size = 20\n", "at least 4.0 MiB");
    assert_refused("keep-hourly = 8w\nkeep-daily = 30d\n", "is longer than keep-daily");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thinned_history_gives_the_same_answers),
        cmocka_unit_test(status_shows_the_cap_and_that_it_is_cutting),
        cmocka_unit_test(status_says_when_only_the_files_of_postgresql_are_over_the_cap),
        cmocka_unit_test(settings_that_make_no_sense_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
