// `top`, `diff` and `leaks` on real programs: from a server, and from the files that `run` writes.
#include <glob.h>
#include <signal.h>

#include "tests/support/cli.h"

#define NO_HOME "/dev/null/home"

static char *till(const char *release)
{
    return test_built(test_text("tests/till%s_subject", release));
}

static char *new_path(void)
{
    return test_text("%s/lines", test_folder());
}

static char *text_of(const char *home, const char *const *words)
{
    struct child child = cli_run(home, words);
    if (child.status)
        fail_msg("it failed: %s", child_errors(&child));
    return child_output(&child);
}

/// Runs a shell command in which $0 is leakhound.
static struct child shell(const char *command)
{
    return child_run(WORDS("sh", "-c", command, test_built("bin/leakhound")),
                     (struct child_options){.environment = WORDS("LEAKHOUND_HOME=" NO_HOME)});
}

static int64_t number_at(json_t *value, const char *path)
{
    assert_true(json_is_integer(cli_at(value, path)));
    return json_integer_value(cli_at(value, path));
}

static struct child open_till(const char *home, const char *release)
{
    struct child subject = cli_start(home, WORDS("exec", "--service", "till", "--version", release,
                                                 "--exact", "--", till(release)));
    cli_prompt(&subject);
    cli_await_process(home, subject.pid, "mode", "exact");
    return subject;
}

static char *record_till(const char *release)
{
    char *path = new_path();
    struct child run = shell(test_text("printf x | \"$0\" run --exact --service till --version %s "
                                       "--output %s %s",
                                       release, path, till(release)));
    assert_int_equal(run.status, 0);
    return path;
}

/// `source` is a file, or an option that selects one process of release 1.
static void assert_groupings(const char *home, const char *source)
{
    json_t *top = cli_ask(home, WORDS("top", source, "--by", "module"));
    assert_string_equal(cli_text(top, "stacks.0.name"), "till1_subject");
    assert_int_equal(number_at(top, "stacks.0.large_bytes"), 85000);
    assert_string_equal(cli_text(top, "stacks.1.frames.0.module"), "libtariff.so");
    assert_int_equal(number_at(top, "stacks.1.live_bytes"), 600);
    assert_contains(text_of(home, WORDS("top", source, "--by", "function")),
                    "2  83 KiB  fill_drawer  till1_subject\n");
    assert_contains(text_of(home, WORDS("top", source, "--by", "size")),
                    "1  83 KiB  85,000 B to 4.0 MiB\n");
    char *stacks = text_of(home, WORDS("top", source));
    assert_contains(stacks, "Large blocks (85,000 bytes and up): 83 KiB in 1 block");
    assert_contains(stacks, ", all in large blocks\n  > fill_drawer");
}

static void assert_only_receipts_are_new(json_t *diff)
{
    assert_int_equal(number_at(diff, "stacks_total"), 1);
    assert_int_equal(cli_total(cli_at(diff, "stacks"), "keep_receipt", "delta_bytes"), 3000);
    assert_true(json_is_false(cli_at(diff, "stacks.0.within_noise")));
}

TEST(a_server_groups_a_heap_and_compares_two_builds_by_the_process)
{
    char *home = test_folder();
    struct child up = cli_up(home), first = open_till(home, "1");
    cli_ask(home, WORDS("snapshot"));
    assert_groupings(home, "--service=till");

    // The earliest snapshots may precede the first customer, so the range begins after it.
    struct child others[] = {open_till(home, "2"), open_till(home, "2")};
    const char *since = cli_text(cli_ask(home, WORDS("snapshot")), "snapshots.0.time");
    cli_ask(home, WORDS("snapshot"));
    json_t *diff =
        cli_ask(home, WORDS("diff", "--from-version", "1", "--to-version", "2", "--since", since));
    assert_only_receipts_are_new(diff);
    assert_contains(text_of(home, WORDS("diff", "--from-version", "1", "--to-version", "2",
                                        "--since", since, "--by", "function")),
                    "+2.9 KiB a process (167 KiB to 170 KiB)\nFrom version 1: 1 process at");
    json_t *nothing = cli_ask(home, WORDS("diff", "--from-version", "1", "--to-version", "3"));
    assert_contains(cli_text(nothing, "notes.0"), "of version 3 has");
    assert_true(json_is_null(cli_at(nothing, "delta_bytes")));
    assert_true(json_is_null(cli_at(nothing, "within_noise")));
    assert_true(json_is_null(cli_at(nothing, "to_version.age_seconds")));
    assert_int_equal(child_wait(&first) | child_wait(&others[0]) | child_wait(&others[1]), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_pid_stands_for_its_latest_program)
{
    char *home = test_folder();
    struct child up = cli_up(home);
    struct child subject = cli_start(home, WORDS("exec", "--service", "s", "--exact", "--", "sh",
                                                 "-c", "read line; exec \"$0\"", till("1")));
    const char *pid = test_text("--pid=%d", subject.pid);
    cli_await_process(home, subject.pid, "command", "sh");
    cli_ask(home, WORDS("snapshot", pid));
    cli_ask(home, WORDS("snapshot", pid));
    child_write(&subject, "\n");
    cli_await_process(home, subject.pid, "command", "till1_subject");
    cli_ask(home, WORDS("snapshot", pid));
    cli_ask(home, WORDS("snapshot", pid));
    assert_int_equal(number_at(cli_ask(home, WORDS("diff", pid)), "processes"), 1);
    assert_int_equal(number_at(cli_ask(home, WORDS("diff", "--service=s")), "processes"), 2);
    assert_int_equal(child_wait(&subject), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(files_give_the_same_groups_in_any_order_and_from_stdin)
{
    char *first = record_till("1"), *second = record_till("2");
    assert_groupings(NO_HOME, first);
    assert_only_receipts_are_new(cli_ask(NO_HOME, WORDS("diff", first, second)));

    char *both = text_of(NO_HOME, WORDS("top", first, second, "--json"));
    struct child piped = shell(test_text("cat %s %s | tac | \"$0\" top - --json", first, second));
    assert_string_equal(child_output(&piped), both);
    assert_string_equal(text_of(NO_HOME, WORDS("top", second, first, first, "--version", "1")),
                        text_of(NO_HOME, WORDS("top", first)));

    struct child broken =
        shell(test_text("printf '\\n{\"stacks\":[]}' | \"$0\" diff %s - %s", first, second));
    assert_contains(child_errors(&broken), "stdin: line 2: \"time\" is missing");
    assert_int_equal(broken.status, 1);
    assert_int_equal(shell("\"$0\" diff - -").status, 2);
}

/// Asks the private server of the `run` whose TMPDIR is `folder`.
static bool run_has_found_a_leak(const char *folder)
{
    glob_t found;
    if (glob(test_text("%s/leakhound-*/server/operator", folder), 0, NULL, &found) != 0)
        return false;
    struct child leaks = cli_run(found.gl_pathv[0], WORDS("leaks", "--json"));
    globfree(&found);
    return !leaks.status && cli_at(cli_parse(child_output(&leaks)), "findings.0");
}

TEST(the_file_of_a_run_gives_the_findings_of_its_report)
{
    char *lines = new_path(), *report = new_path(), *folder = test_folder();
    struct child run = child_start(
        WORDS(test_built("bin/leakhound"), "run", "--exact", "--json", "--report", report,
              "--output", lines, "--", test_built("tests/errand_subject"), "leak"),
        (struct child_options){
            .environment = WORDS("LEAKHOUND_HOME=" NO_HOME, test_text("TMPDIR=%s", folder))});
    wait_until(run_has_found_a_leak(folder));
    assert_int_equal(child_wait(&run), 0);
    json_auto_t *live = json_load_file(report, 0, NULL);
    json_t *later = cli_ask(NO_HOME, WORDS("leaks", lines));
    assert_contains(cli_text(later, "findings.0.frames.0.function"), "keep_blocks");
    if (!json_equal(cli_at(live, "findings"), cli_at(later, "findings")))
        fail_msg("live: %s\nfrom the file: %s", json_dumps(cli_at(live, "findings"), 0),
                 json_dumps(cli_at(later, "findings"), 0));
    json_t *top = cli_ask(NO_HOME, WORDS("top", lines));
    assert_true(json_equal(cli_at(live, "live_at_exit.stacks"), cli_at(top, "stacks")));
    assert_int_equal(shell(test_text("grep -q private_bytes %s", lines)).status, 0);
    assert_int_equal(shell(test_text("grep -q available_bytes %s", lines)).status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_groups_a_heap_and_compares_two_builds_by_the_process),
        cmocka_unit_test(a_pid_stands_for_its_latest_program),
        cmocka_unit_test(files_give_the_same_groups_in_any_order_and_from_stdin),
        cmocka_unit_test(the_file_of_a_run_gives_the_findings_of_its_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
