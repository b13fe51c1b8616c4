// Processes with no ledger: which agent lists them, and what becomes of their records.
#include <signal.h>
#include <unistd.h>

#include "tests/support/cli.h"

static struct child start_plain(const char *home, const char *service, const char *const *argv)
{
    const char *const *environment =
        WORDS(test_text("LEAKHOUND_HOME=%s", home), test_text("LEAKHOUND_SERVICE=%s", service));
    return child_start(argv, (struct child_options){.environment = environment});
}

static struct child start_server(const char *home, const char *service)
{
    return start_plain(home, service, WORDS(test_built("tests/errand_subject"), "serve"));
}

static json_t *records_of(const char *home, pid_t pid)
{
    return cli_at(cli_ask(home, WORDS("ps", "--all", "--pid", test_text("%d", pid))), "processes");
}

static pid_t printed_pid(const struct child *parent)
{
    wait_until(strchr(child_output(parent), '\n'));
    return (pid_t)strtol(child_output(parent), NULL, 10);
}

TEST(only_lasting_processes_of_this_home_are_listed_until_they_end)
{
    char *home = test_folder();
    struct child up = cli_up(home), other = start_server(test_folder(), "other");
    struct child ours = start_server(home, "ours");
    for (int i = 0; i < 50; i++) {
        struct child brief = start_plain(home, "brief", WORDS("true"));
        assert_int_equal(child_wait(&brief), 0);
    }
    json_t *process = cli_await_process(home, ours.pid, "service", "ours");
    assert_string_equal(cli_text(process, "mode"), "off");
    assert_string_equal(cli_text(process, "coverage"), "none");
    assert_contains(cli_text(process, "reason"), "leakhound attach");
    assert_true(json_integer_value(cli_at(process, "private_bytes")) > 0);
    assert_int_equal(json_array_size(cli_at(cli_ask(home, WORDS("ps", "--all")), "processes")), 1);
    assert_contains(cli_text(cli_ask(home, WORDS("top", "--service", "ours")), "notes.0"),
                    "the probe is not loaded");
    // Nobody meant it to have the probe, so the only problem is that none has.
    assert_int_equal(json_array_size(cli_at(cli_ask(home, WORDS("status")), "problems")), 1);

    assert_int_equal(child_stop(&up, SIGTERM), 0);
    up = cli_up(home);
    assert_int_equal(child_wait(&ours), 0);
    wait_until(strcmp(cli_text(records_of(home, ours.pid), "0.state"), "exited") == 0);
    assert_int_equal(json_array_size(records_of(home, ours.pid)), 1);
    assert_int_equal(child_wait(&other), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_crowd_is_cut_to_its_largest_with_one_reason)
{
    enum { CROWD = 30 };
    char *home = test_folder();
    struct child up = cli_up(home), crowd[CROWD];
    for (int i = 0; i < CROWD; i++)
        crowd[i] = start_server(home, "crowd");
    struct child large =
        start_plain(home, "large", WORDS(test_built("tests/elusive_subject"), "pooled"));
    wait_until(json_array_size(cli_at(cli_ask(home, WORDS("ps")), "processes")) == CROWD + 1);
    wait_until(!strcmp(cli_text(cli_ask(home, WORDS("ps")), "processes.0.service"), "large"));
    struct child ps = cli_run(home, WORDS("ps"));
    assert_contains(child_output(&ps), "Showing 20 of 31 processes with no probe");
    assert_lacks(child_output(&ps), "[2]");
    for (int i = 0; i < CROWD; i++)
        assert_int_equal(child_wait(&crowd[i]), 0);
    assert_int_equal(child_wait(&large), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_worker_that_overwrote_its_environment_belongs_with_its_parent)
{
    char *home = test_folder();
    struct child up = cli_up(home);
    struct child parent =
        start_plain(home, "web", WORDS(test_built("tests/elusive_subject"), "worker"));
    cli_await_process(home, printed_pid(&parent), "service", "web");
    assert_int_equal(child_wait(&parent), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_daemon_is_listed_before_its_first_sample_and_stays_one_process)
{
    char *home = test_folder();
    struct child up = cli_up(home);
    struct child parent = cli_start(home, WORDS("exec", "--service", "cache", "--exact", "--",
                                                test_built("tests/elusive_subject"), "daemon"));
    pid_t daemon = printed_pid(&parent);
    json_t *process = cli_await_process(home, daemon, "service", "cache");
    assert_contains(cli_text(process, "reason"), "since it was forked");
    assert_contains(cli_text(cli_ask(home, WORDS("top")), "notes.0"), "since it was forked");
    cli_prompt(&parent);
    cli_await_process(home, daemon, "coverage", "full");
    assert_int_equal(json_array_size(records_of(home, daemon)), 1);
    assert_int_equal(child_wait(&parent), 0);
    wait_until(strcmp(cli_text(records_of(home, daemon), "0.state"), "exited") == 0);
    assert_int_equal(json_array_size(records_of(home, daemon)), 1);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(an_attach_continues_the_record_and_a_pid_reaches_any_address)
{
    if (geteuid() != 0) {
        print_message("only root may be sure to trace a process that is not its child\n");
        skip();
    }
    char *home = test_folder();
    struct child up = cli_up(home), ours = start_server(home, "ours");
    struct child other = start_server(test_folder(), "other");
    cli_await_process(home, ours.pid, "mode", "off");
    cli_ask(home, WORDS("attach", "--service", "ours"));
    json_t *records = records_of(home, ours.pid);
    assert_int_equal(json_array_size(records), 1);
    assert_string_equal(cli_text(records, "0.coverage"), "partial");
    assert_contains(cli_text(records, "0.reason"), "before the attach");

    cli_prompt(&other);
    assert_int_equal(json_array_size(records_of(home, other.pid)), 0);
    cli_ask(home, WORDS("attach", "--pid", test_text("%d", other.pid)));
    cli_await_process(home, other.pid, "mode", "sampled");
    assert_int_equal(child_wait(&ours), 0);
    assert_int_equal(child_wait(&other), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(an_exec_ends_one_record_and_begins_another)
{
    char *home = test_folder();
    struct child up = cli_up(home);
    struct child shell =
        start_plain(home, "",
                    WORDS("sh", "-c", "read line; exec \"$0\" exec -- \"$1\" serve",
                          test_built("bin/leakhound"), test_built("tests/errand_subject")));
    cli_await_process(home, shell.pid, "service", "sh");
    child_write(&shell, "\n");
    cli_await_process(home, shell.pid, "mode", "sampled");
    json_t *records = records_of(home, shell.pid);
    assert_int_equal(json_array_size(records), 2);
    assert_string_equal(cli_text(records, "1.exit_reason"), "exec");
    assert_int_equal(child_wait(&shell), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

/// In namespaces of its own, since this agent takes every process that it sees.
TEST(the_nodes_own_agent_takes_all_but_what_another_listens_for)
{
    const char *script =
        "PATH=$PATH:/usr/sbin:/sbin; cd \"$2\"; ip link set lo up\n"
        "start() { \"$0\" up --interval 1s > $1 & until grep -q ready $1; do sleep 0.1; done; }\n"
        "start own.log; (export LEAKHOUND_HOME=$2/other; start other.log)\n"
        "LEAKHOUND_HOME=$2/unheard \"$0\" exec --service stray -- \"$1\" keep\n"
        "LEAKHOUND_HOME=$2/other \"$0\" exec --service others -- sleep 100 &\n"
        "LEAKHOUND_HOME=$2/other LEAKHOUND_SERVICE=others sleep 100 &\n"
        "LEAKHOUND_AGENT=absent \"$0\" exec --service others -- sleep 100 &\n"
        "LEAKHOUND_HOME=$2/unheard LEAKHOUND_SERVICE=shell sleep 100 &\n"
        "until \"$0\" ps 2>&1 | grep -q shell; do sleep 0.1; done\n"
        "\"$0\" snapshot > /dev/null 2>&1 || true; \"$0\" ps --all --json\n";
    const char *const *trial = WORDS("unshare", "-rpfn", "--mount-proc", "sh", "-c",
                                     "PATH=$PATH:/usr/sbin:/sbin ip link set lo up");
    if (child_run(trial, (struct child_options){0}).status != 0) {
        print_message("this user may not make namespaces, or ip is missing\n");
        skip();
    }
    char *folder = test_folder();
    struct child node = child_run(
        WORDS("unshare", "-rpn", "--kill-child", "--mount-proc", "sh", "-ec", script,
              test_built("bin/leakhound"), test_built("tests/errand_subject"), folder),
        (struct child_options){
            .environment = WORDS("LEAKHOUND_HOME", test_text("XDG_STATE_HOME=%s", folder))});
    assert_int_equal(node.status, 0);
    assert_contains(child_output(&node), "\"stray\"");
    assert_contains(child_output(&node), "\"leakhound-server\"");
    assert_lacks(child_output(&node), "\"others\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_lasting_processes_of_this_home_are_listed_until_they_end),
        cmocka_unit_test(a_crowd_is_cut_to_its_largest_with_one_reason),
        cmocka_unit_test(a_worker_that_overwrote_its_environment_belongs_with_its_parent),
        cmocka_unit_test(a_daemon_is_listed_before_its_first_sample_and_stays_one_process),
        cmocka_unit_test(an_attach_continues_the_record_and_a_pid_reaches_any_address),
        cmocka_unit_test(an_exec_ends_one_record_and_begins_another),
        cmocka_unit_test(the_nodes_own_agent_takes_all_but_what_another_listens_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
