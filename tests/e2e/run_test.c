#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/cli.h"

#define NO_HOME "/dev/null/home"

static char *subject(void)
{
    return test_built("tests/errand_subject");
}

static char *new_path(void)
{
    return test_text("%s/file", test_folder());
}

static char *contents(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, LH_GIB, &bytes));
    return (char *)bytes.data;
}

static int64_t kept_at_exit(const char *report)
{
    return cli_total(cli_at(cli_parse(report), "live_at_exit.stacks"), "keep_blocks", "live_bytes");
}

/// Returns once the program runs. It ends when its input does.
static struct child start_serving(void)
{
    struct child run = cli_start(NO_HOME, WORDS("run", "--exact", "--", subject(), "serve"));
    child_write(&run, "x");
    wait_until(*child_output(&run));
    return run;
}

TEST(a_brief_program_is_seen_and_an_ordinary_user_leaves_nothing_behind)
{
    char *prefix = cli_install("prefix"), *temporary = test_folder();
    char *copy = test_text("%s/subject", prefix);
    assert_int_equal(child_run(WORDS("install", subject(), copy), (struct child_options){0}).status,
                     0);
    assert_int_equal(chmod(temporary, 0777), 0);
    const char *const *environment = WORDS(test_text("TMPDIR=%s", temporary), "HOME",
                                           test_text("LD_LIBRARY_PATH=%s/lib", prefix));
    struct child run =
        child_run(WORDS(test_text("%s/bin/leakhound", prefix), "run", "--exact", copy, "keep"),
                  (struct child_options){.environment = environment, .as_nobody = true});
    assert_contains(child_errors(&run), "98 KiB in 100 blocks (100.0%)\n  > keep_blocks");
    assert_contains(child_errors(&run), "Live at exit");
    assert_lacks(child_errors(&run), "LEAK ");
    assert_int_equal(run.status, 0);
    assert_true(cli_folder_is_empty(temporary));
}

TEST(the_report_and_the_snapshots_go_to_files)
{
    char *report = new_path(), *lines = new_path();
    assert_ok(lh_file_replace(report, lh_bytes_of_text(test_text("%099999d", 0)), 0600));
    struct child run = cli_run(NO_HOME, WORDS("run", "--exact", "--json", "--report", report,
                                              "--output", lines, "--", subject(), "keep"));
    assert_lacks(child_errors(&run), "keep_blocks");
    assert_int_equal(kept_at_exit(contents(report)), 100000);
    json_t *top = cli_ask(NO_HOME, WORDS("top", lines, "--service", "errand_subject"));
    assert_int_equal(cli_total(cli_at(top, "stacks"), "keep_blocks", "live_bytes"), 100000);
}

TEST(a_file_that_cannot_be_written_stops_it_before_the_program_starts)
{
    for (const char *const *option = WORDS("--output", "--html"); *option; option++) {
        struct child run = cli_run(NO_HOME, WORDS("run", *option, "/dev/null/x", "echo", "ran"));
        assert_int_equal(run.status, 1);
        assert_contains(child_errors(&run), "cannot write /dev/null/x");
        assert_string_equal(child_output(&run), "");
    }
    char *path = new_path();
    assert_int_equal(
        cli_run(NO_HOME, WORDS("run", "--html", path, "--report", path, "true")).status, 2);
    assert_int_equal(cli_run(NO_HOME, WORDS("run", "--report", "/dev/full", "true")).status, 1);
}

TEST(the_program_keeps_its_streams_and_its_exit_status)
{
    struct child run = cli_start(NO_HOME, WORDS("run", "--check", "sh", "-c", "cat; exit 42"));
    child_write(&run, "through\n");
    assert_int_equal(child_wait(&run), 42);
    assert_string_equal(child_output(&run), "through\n");

    char *report = new_path();
    assert_ok(lh_file_replace(report, lh_bytes_of_text("earlier"), 0600));
    assert_int_equal(cli_run(NO_HOME, WORDS("run", "--report", report, new_path())).status, 127);
    assert_string_equal(contents(report), "earlier");
}

TEST(the_html_report_has_what_was_live_and_costs_the_program_nothing)
{
    char *path = new_path();
    const char *script = "\"$0\" keep; exit 42 # secret";
    struct child run =
        cli_run(NO_HOME, WORDS("run", "--exact", "--html", path, "sh", "-c", script, subject()));
    assert_int_equal(run.status, 42);
    assert_contains(child_errors(&run), "Live at exit");
    assert_contains(contents(path), "A run of sh, which ended with status 42.");
    assert_contains(contents(path), "98 KiB\n  > keep_blocks");
    assert_lacks(contents(path), "# secret");

    run = cli_run(NO_HOME, WORDS("run", "--html", "/dev/full", "sh", "-c", "exit 42"));
    assert_int_equal(run.status, 42);
    assert_contains(child_errors(&run), "/dev/full");
    assert_contains(child_errors(&run), "Live at exit");
}

TEST(the_program_keeps_its_signal_dispositions)
{
    const char *ignore = "--ignore-signal=HUP,CHLD", *block = "--block-signal=USR2";
    struct child_options plain = {0};
    struct child alone =
        child_run(WORDS("env", ignore, block, "grep", "^Sig[BI]", "/proc/self/status"), plain);
    struct child run = child_run(WORDS("env", ignore, block, test_built("bin/leakhound"), "run",
                                       "grep", "^Sig[BI]", "/proc/self/status"),
                                 plain);
    assert_int_equal(run.status, 0);
    assert_string_equal(child_output(&run), child_output(&alone));
}

TEST(a_signal_is_passed_on_and_the_report_still_comes)
{
    struct child run = start_serving();
    kill(run.pid, SIGTERM);
    wait_until(child_has_ended(&run));
    assert_int_equal(child_wait(&run), 128 + SIGTERM);
    assert_contains(child_errors(&run), "> keep_blocks");
}

TEST(a_request_to_stop_also_reaches_what_a_shell_leaves)
{
    struct child run =
        cli_start(NO_HOME, WORDS("run", "sh", "-c", "\"$0\" count; true", subject()));
    wait_until(*child_output(&run));
    assert_int_equal(child_stop(&run, SIGTERM), 128 + SIGTERM);
}

TEST(ctrl_c_reaches_the_program_once_and_spares_the_daemons)
{
    LH_AUTO(lh_close) int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    struct child run =
        child_start(WORDS("sh", "-c", "exec setsid --ctty \"$@\" <\"$0\"", ptsname(terminal),
                          test_built("bin/leakhound"), "run", subject(), "count"),
                    (struct child_options){0});
    wait_until(*child_output(&run));
    assert_ok(lh_write_all(terminal, lh_bytes_of_text("\003")));
    wait_until(strchr(child_output(&run), 'i'));
    assert_int_equal(child_stop(&run, SIGUSR1), 0);
    assert_string_equal(child_output(&run), ".i");
    assert_contains(child_errors(&run), "Live at exit");
}

TEST(a_daemon_that_closes_its_descriptors_is_watched_to_its_end)
{
    char *sign = new_path(), *report = new_path();
    struct child run = cli_start(
        NO_HOME, WORDS("run", "--exact", "--json", "--report", report, subject(), "daemon", sign));
    wait_until(access(sign, F_OK) == 0 && strstr(child_errors(&run), "still watching"));
    pid_t daemon;
    wait_until((daemon = cli_child_named(run.pid, "errand_subject")));
    assert_int_equal(child_stop(&run, SIGTERM), 0);
    assert_false(cli_is_running(daemon));
    assert_int_equal(kept_at_exit(contents(report)), 100000);
}

TEST(a_second_request_ends_the_watch_of_what_will_not_stop)
{
    const char *script = "trap '' TERM; \"$0\" count &";
    struct child run = cli_start(NO_HOME, WORDS("run", "sh", "-c", script, subject()));
    wait_until(*child_output(&run) && strstr(child_errors(&run), "still watching"));
    pid_t stubborn = cli_child_named(run.pid, "errand_subject");
    assert_true(stubborn > 0);
    kill(run.pid, SIGINT);
    wait_until(strchr(child_output(&run), 'i'));
    assert_int_equal(child_stop(&run, SIGTERM), 0);
    assert_contains(child_errors(&run), "leaving what sh started running");
    assert_true(cli_is_running(stubborn));
    kill(stubborn, SIGKILL);
}

TEST(the_program_outlives_a_dead_server)
{
    struct child run = start_serving();
    pid_t server = cli_child_named(run.pid, "leakhound-server");
    assert_true(server > 0);
    kill(server, SIGKILL);
    wait_until(strstr(child_errors(&run), "leakhound-server was killed"));
    child_write(&run, "x");
    assert_int_equal(child_wait(&run), 1);
    assert_string_equal(child_output(&run), "..");
}

TEST(a_program_that_cannot_take_the_probe_is_not_called_healthy)
{
    char *html = new_path();
    struct child run =
        cli_run(NO_HOME, WORDS("run", "--html", html, test_built("tests/static_subject"), "keep"));
    assert_int_equal(run.status, 0);
    assert_contains(child_errors(&run), "cannot see the heap of static_subject");
    assert_lacks(child_errors(&run), "No leak");
    assert_contains(contents(html), "cannot see the heap of static_subject");
    assert_contains(contents(html), "<h1>No memory was seen");
}

TEST(check_gives_3_for_a_leak)
{
    // The program's agent is addressed by the folder that also has the server's state.
    const char *script = "echo \"$LEAKHOUND_AGENT/server/operator\"; exec \"$0\" leak";
    struct child run = cli_start(NO_HOME, WORDS("run", "--check", "sh", "-c", script, subject()));
    wait_until(strchr(child_output(&run), '\n'));
    char *home = strtok(child_output(&run), "\n");
    wait_until(cli_run(home, WORDS("leaks", "--check")).status == 3);
    assert_int_equal(child_wait(&run), 3);
    assert_contains(child_errors(&run), "LEAK ");
    assert_contains(child_errors(&run), "> keep_blocks");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_brief_program_is_seen_and_an_ordinary_user_leaves_nothing_behind),
        cmocka_unit_test(the_report_and_the_snapshots_go_to_files),
        cmocka_unit_test(a_file_that_cannot_be_written_stops_it_before_the_program_starts),
        cmocka_unit_test(the_program_keeps_its_streams_and_its_exit_status),
        cmocka_unit_test(the_html_report_has_what_was_live_and_costs_the_program_nothing),
        cmocka_unit_test(the_program_keeps_its_signal_dispositions),
        cmocka_unit_test(a_signal_is_passed_on_and_the_report_still_comes),
        cmocka_unit_test(a_request_to_stop_also_reaches_what_a_shell_leaves),
        cmocka_unit_test(ctrl_c_reaches_the_program_once_and_spares_the_daemons),
        cmocka_unit_test(a_daemon_that_closes_its_descriptors_is_watched_to_its_end),
        cmocka_unit_test(a_second_request_ends_the_watch_of_what_will_not_stop),
        cmocka_unit_test(the_program_outlives_a_dead_server),
        cmocka_unit_test(a_program_that_cannot_take_the_probe_is_not_called_healthy),
        cmocka_unit_test(check_gives_3_for_a_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
