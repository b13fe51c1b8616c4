// The agent's command line and its conversation with a server, with no probe.
#include <signal.h>
#include <unistd.h>

#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "tests/agent/offering.h"
#include "tests/agent/rig.h"

static struct child run_agent(const char *const *options)
{
    const char *argv[16] = {test_built("bin/leakhound-agent"), "--state", rig.folder};
    for (size_t count = 3; *options; options++)
        argv[count++] = *options;
    struct child child = child_start(argv, (struct child_options){0});
    serve_until(child_has_ended(&child));
    child_wait(&child);
    return child;
}

static void assert_exits(const char *const *options, int status, const char *words)
{
    struct child child = run_agent(options);
    assert_contains(test_text("%s%s", child_output(&child), child_errors(&child)), words);
    assert_int_equal(child.status, status);
}

static int count_of(const char *text, const char *words)
{
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

TEST(it_explains_itself_and_bad_usage)
{
    assert_exits(WORDS("--help"), 0, "Examples:");
    assert_exits(WORDS("--version"), 0, LH_VERSION);
    assert_exits(WORDS("--interval", "0s"), 2, "--interval: it must be from");
    assert_exits(WORDS("--label", "zone"), 2, "--label");
    assert_exits(WORDS("--ready-fd", "999"), 2, "not open");
    assert_exits(WORDS("--join-only"), 2, "needs --join");
    assert_exits(WORDS("--join", "nonsense"), 2, "--join");
    assert_exits(WORDS("--join", rig.server.token), 2, "needs --server");
    assert_exits(WORDS("--interval", "1s"), 1, "leakhound token");
}

TEST(it_joins_each_server_once)
{
    const char *const *join = WORDS("--join-only", "--name=n", "--server", rig.server.address,
                                    "--join", rig.server.token);
    assert_exits(join, 0, "as n");
    assert_exits(join, 0, "already joined");
    assert_int_equal(rig.server.enrolments, 1);
    fake_server_deinit(&rig.server);
    fake_server_init(&rig.server);
    start_agent(WORDS("--label", "zone=eu"));
    assert_int_equal(rig.server.enrolments, 1);
    assert_string_equal(rig.server.hello->labels[0], "zone=eu");
    assert_exits(WORDS("--interval", "1s"), 1, "a --state of its own");
}

TEST(an_unknown_command_is_unsupported)
{
    start_agent(NULL);
    Lh__CommandResult *result = fake_server_ask(&rig.server, (Lh__Command){0});
    assert_non_null(result->failure);
    assert_int_equal(result->failure->code, LH_UNSUPPORTED);
    result = ask_snapshot(0);
    assert_true(!result->failure && !result->n_taken);
}

TEST(a_server_gets_no_file_that_is_not_a_reported_module)
{
    start_agent(NULL);
    const char *const names[] = {"/etc/passwd", "../../../etc/passwd", "/proc/self/exe",
                                 test_text("%s/identity.pem", rig.folder), "00112233445566778899"};
    for (size_t i = 0; i < LH_COUNT(names); i++) {
        for (int part = LH__FILE_PART__BINARY; part <= LH__FILE_PART__SHARED_DEBUG; part++) {
            Lh__FetchCommand fetch = LH__FETCH_COMMAND__INIT;
            fetch.module = (char *)names[i];
            fetch.part = (Lh__FilePart)part;
            Lh__CommandResult *result = fake_server_ask(
                &rig.server, (Lh__Command){.body_case = LH__COMMAND__BODY_FETCH, .fetch = &fetch});
            assert_true(result->failure && !result->piece);
        }
    }
}

TEST(an_outage_is_logged_once_and_an_inventory_follows_it)
{
    start_agent(NULL);
    fake_server_hang_up(&rig.server);
    for (int i = 0; i < 2; i++) {
        int fd;
        wait_until((fd = accept(rig.server.listener, NULL, NULL)) >= 0);
        close(fd);
    }
    serve_until(rig.server.store.inventories == 2);
    assert_int_equal(count_of(child_errors(&rig.agent), "will keep trying"), 1);
    assert_int_equal(count_of(child_errors(&rig.agent), "regained"), 1);
}

TEST(an_offer_of_garbage_is_reported_with_the_reason)
{
    start_agent(NULL);
    LH_AUTO(lh_close) int ledger = offering_junk_ledger(0xa5);
    LH_AUTO(lh_close) int connection = offering_connect(rendezvous_addressee(0, rig.folder));
    offering_send(connection, ledger);
    const Lh__ProcessReport *process = await_process(getpid(), 0)->description;
    assert_int_equal(process->coverage, LH__COVERAGE__NONE);
    assert_contains(process->reason, "reading the ledger");
    assert_contains(process->service, "agent_program");
    assert_contains(ask_snapshot(getpid())->failure->message, "reading the ledger");
    char *warning = test_text("cannot watch process %d", getpid());
    assert_int_equal(count_of(child_errors(&rig.agent), warning), 1);
}

TEST(it_stops_even_if_the_server_never_acknowledges)
{
    start_agent(NULL);
    rig.server.holds_acks = true;
    fake_server_hang_up(&rig.server);
    serve_until(rig.server.held_reports);
    kill(rig.agent.pid, SIGINT);
    assert_int_equal(stop_agent(), 0);
    assert_contains(child_errors(&rig.agent), "not acknowledged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(it_explains_itself_and_bad_usage, set_up, tear_down),
        cmocka_unit_test_setup_teardown(it_joins_each_server_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_unknown_command_is_unsupported, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_server_gets_no_file_that_is_not_a_reported_module, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(an_outage_is_logged_once_and_an_inventory_follows_it,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_offer_of_garbage_is_reported_with_the_reason, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(it_stops_even_if_the_server_never_acknowledges, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
