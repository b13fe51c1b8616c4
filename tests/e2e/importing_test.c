// Files are imported into a real server, which must then answer as the files do.
#include <signal.h>
#include <stdio.h>

#include "tests/support/real_fleet.h"

// The series spans more than a query's usual week, and its stacks fill several pieces.
enum { DAYS = 20, LEVEL_STACKS = 1500, FIRST_SECOND = 1600000000 };

static struct real_fleet fleet;
static char *folder;

static char *day_file(int day)
{
    return test_text("%s/%02d.jsonl", folder, day);
}

static void write_day(int day)
{
    FILE *file = fopen(day_file(day), "we");
    assert_non_null(file);
    fprintf(file,
            "{\"service\": \"shop\", \"node\": \"win-7\", \"time\": %d, \"sample_bytes\": 1,"
            " \"stacks\": [{\"frames\": [\"open_session\", \"main\"], \"live_bytes\": %d,"
            " \"live_count\": %d}",
            FIRST_SECOND + day * 86400, (day + 1) * 4000000, (day + 1) * 1000);
    for (int i = 0; i < (day ? 3 : LEVEL_STACKS); i++)
        fprintf(file, ", {\"frames\": [\"cache_%0200d\"], \"live_bytes\": %d, \"live_count\": 1}",
                i, 100 + i);
    fputs("]}\n", file);
    assert_int_equal(fclose(file), 0);
}

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    folder = test_folder();
    for (int day = 0; day < DAYS; day++)
        write_day(day);
    cli_ask(fleet.home, WORDS("import", day_file(DAYS / 2), "--label", "os=windows"));
    json_t *reply = cli_ask(fleet.home, WORDS("import", folder));
    assert_int_equal(json_integer_value(cli_at(reply, "snapshots_added")), DAYS - 1);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    return child_stop(&fleet.server, SIGTERM);
}

static void assert_same(const char *command, const char *path)
{
    json_t *stored = cli_at(cli_ask(fleet.home, WORDS(command, "--label", "os=windows")), path);
    assert_non_null(stored);
    assert_true(json_equal(stored, cli_at(cli_ask(fleet.home, WORDS(command, folder)), path)));
}

TEST(the_server_answers_as_the_files_do)
{
    assert_same("top", "stacks");
    assert_same("leaks", "findings.0.evidence");
    assert_same("leaks", "findings.0.fleet_bytes_per_hour");
    json_t *leaks = cli_ask(fleet.home, WORDS("leaks", "--service", "shop"));
    assert_string_equal(cli_text(leaks, "findings.0.verdict"), "leak");
    assert_string_equal(cli_text(leaks, "findings.0.frames.0.function"), "open_session");
    json_t *by_files = cli_ask(fleet.home, WORDS("diff", day_file(0), day_file(DAYS - 1)));
    json_t *stored = cli_ask(fleet.home, WORDS("diff", "--service", "shop"));
    assert_true(json_equal(cli_at(by_files, "stacks"), cli_at(stored, "stacks")));
    wait_until(json_array_size(cli_at(cli_ask(fleet.home, WORDS("findings")), "findings")));
}

TEST(importing_again_changes_nothing_and_says_so)
{
    struct child again = cli_run(fleet.home, WORDS("import", folder));
    assert_int_equal(again.status, 0);
    assert_contains(child_output(&again), "Nothing changed: the server already had 20 snapshots.");
    assert_contains(child_output(&again), "leakhound leaks --service shop");
    struct child audit = cli_run(fleet.home, WORDS("audit", "--action", "import", "--json"));
    assert_contains(child_output(&audit), "added 19 snapshots");
}

TEST(a_malformed_file_is_refused_by_line_and_nothing_is_stored)
{
    struct child bad = cli_start(fleet.home, WORDS("import", "-", "--node", "other"));
    child_write(&bad, "{\"time\": 1600000000, \"stacks\": []}\n{\"time\": 1600000060}\n");
    assert_int_equal(child_wait(&bad), 1);
    assert_contains(child_errors(&bad), "line 2");
    assert_int_equal(json_array_size(cli_at(cli_ask(fleet.home, WORDS("nodes")), "nodes")), 1);
}

TEST(an_imported_node_is_not_missed_and_takes_no_commands)
{
    struct child status = cli_run(fleet.home, WORDS("status"));
    assert_lacks(child_output(&status), "win-7");
    assert_true(json_is_true(cli_at(cli_ask(fleet.home, WORDS("nodes")), "nodes.0.imported")));
    json_t *ps = cli_ask(fleet.home, WORDS("ps"));
    assert_true(json_is_true(cli_at(ps, "processes.0.imported")));
    assert_int_equal(json_array_size(cli_at(ps, "notes")), 0);
    const char *const *commands[] = {
        WORDS("snapshot", "--node", "win-7"), WORDS("attach", "--service", "shop"),
        WORDS("why", "--service", "shop"), WORDS("hunt", "start", "--service", "shop")};
    for (size_t i = 0; i < LH_COUNT(commands); i++) {
        struct child refused = cli_run(fleet.home, commands[i]);
        assert_int_equal(refused.status, 1);
        assert_contains(child_errors(&refused), "known only from imported files");
    }
}

static struct child import_text(const char *text, const char *service)
{
    struct child child = cli_start(fleet.home, WORDS("import", "-", "--service", service));
    child_write(&child, text);
    assert_int_equal(child_wait(&child), 0);
    return child;
}

TEST(managed_types_are_the_default_kind_where_they_are_all_there_is)
{
    import_text("{\"time\": 1600000000, \"stacks\": [{\"frames\": [\"System.String\"],"
                " \"kind\": \"managed\", \"live_bytes\": 64}]}\n",
                "types");
    json_t *top = cli_ask(fleet.home, WORDS("top", "--service", "types"));
    assert_string_equal(cli_text(top, "stacks.0.frames.0.function"), "System.String");
    top = cli_ask(fleet.home, WORDS("top", "--service", "types", "--kind", "heap"));
    assert_null(cli_at(top, "stacks.0"));
    struct child folded =
        cli_run(fleet.home, WORDS("export", "--service", "types", "--format", "folded"));
    assert_string_equal(child_output(&folded), "System.String 64\n");
}

TEST(a_umdh_log_compared_with_nothing_is_one_snapshot)
{
    struct child child = import_text("+ 4A00 ( 4A00 - 0) 1 allocs\tBackTrace1\n"
                                     "+ 1 ( 1 - 0)\tBackTrace1\tallocations\n\n\tapp!main+3B\n\n"
                                     "Total increase == 4A00 requested + 10 overhead = 4A10\n",
                                     "lone");
    assert_contains(child_output(&child), "Stored 1 snapshot.");
}

static char *counter_log(int hour)
{
    char *log = "\"(PDH-CSV 4.0) (UTC)(0)\",\"\\\\WIN-8\\Process(w3wp)\\Private Bytes\","
                "\"\\\\WIN-8\\Process(w3wp)\\% Processor Time\"\n";
    for (int minute = 0; minute < 60; minute++)
        log = test_text("%s\"03/25/2021 %02d:%02d:00.000\",\"%d\",\"1.5\"\n", log, hour, minute,
                        (100 + 60 * hour + minute) * 1000000);
    return log;
}

TEST(logs_of_counters_join_and_name_the_growing_process)
{
    struct child later = import_text(counter_log(2), "w3wp");
    assert_contains(child_errors(&later), "stored (1)");
    import_text(counter_log(1), "w3wp");
    json_t *triage = cli_ask(fleet.home, WORDS("triage", "--node", "WIN-8"));
    assert_int_equal(json_array_size(cli_at(triage, "processes")), 1);
    assert_string_equal(cli_text(triage, "processes.0.service"), "w3wp");
    assert_string_not_equal(cli_text(triage, "processes.0.cause"), "none");
    json_t *counters = cli_ask(fleet.home, WORDS("counters", "--service", "w3wp"));
    assert_int_equal(json_array_size(cli_at(counters, "series.0.points")), 120);

    struct child of_file = cli_start(fleet.home, WORDS("export", "-", "--format", "counters"));
    child_write(&of_file, counter_log(2));
    assert_int_equal(child_wait(&of_file), 0);
    struct child stored = cli_run(fleet.home, WORDS("export", "--node", "WIN-8", "--format",
                                                    "counters", "--since", "2021-03-25T02:00:00Z"));
    assert_contains(child_output(&stored),
                    "\r\n2021-03-25 02:59:00,\"WIN-8\",\"w3wp\",,279000000\r\n");
    assert_string_equal(child_output(&stored), child_output(&of_file));
}

/// A day of hourly snapshots, which begins two days after that of the release before.
static void import_release(int version, bool leaks)
{
    int started = FIRST_SECOND + version * 2 * 86400;
    struct child import = cli_start(fleet.home, WORDS("import", "-", "--service", "cart"));
    for (int hour = 1; hour <= 24; hour++)
        child_write(
            &import,
            test_text(
                "{\"node\": \"win-7\", \"pid\": %1$d, \"version\": \"%1$d\", \"started\": %2$d,"
                " \"time\": %3$d, \"sample_bytes\": 1, \"stacks\": [{\"frames\": [\"add_item\"],"
                " \"live_bytes\": %4$d000, \"live_count\": %4$d}]}\n",
                version, started, started + hour * 3600, (leaks ? hour : 1) * 4000));
    assert_int_equal(child_wait(&import), 0);
}

static json_t *cart_findings(const char *state)
{
    return cli_at(cli_ask(fleet.home, WORDS("findings", "--service", "cart", "--state", state)),
                  "findings");
}

TEST(a_clear_release_that_is_imported_later_fixes_the_finding)
{
    import_release(1, true);
    wait_until(json_array_size(cart_findings("open")));
    import_release(2, false);
    wait_until(json_array_size(cart_findings("fixed")));
    assert_string_equal(cli_text(cart_findings("fixed"), "0.finding.fixed_version"), "2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_server_answers_as_the_files_do),
        cmocka_unit_test(importing_again_changes_nothing_and_says_so),
        cmocka_unit_test(a_malformed_file_is_refused_by_line_and_nothing_is_stored),
        cmocka_unit_test(an_imported_node_is_not_missed_and_takes_no_commands),
        cmocka_unit_test(managed_types_are_the_default_kind_where_they_are_all_there_is),
        cmocka_unit_test(a_umdh_log_compared_with_nothing_is_one_snapshot),
        cmocka_unit_test(logs_of_counters_join_and_name_the_growing_process),
        cmocka_unit_test(a_clear_release_that_is_imported_later_fixes_the_finding),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
