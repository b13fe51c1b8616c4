// What befalls a node's dumps while one of them has a process paused.
#include <signal.h>

#include "agent/control/inject/threads.h"
#include "proto/dump.h"
#include "tests/agent/control/inspect/inspecting.h"
#include "tests/support/real_fleet.h"

static struct real_fleet fleet;
static struct real_node node;

/// A dump whose inspector SIGSTOP has caught in the pause, which so goes on.
struct stall {
    struct watched subject;
    struct child cli;
    pid_t inspector;
};

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    node = real_node_join(&fleet, "east", "--interval 1h --allow-dump");
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    return child_stop(&node.agent, SIGTERM) | child_stop(&fleet.server, SIGTERM);
}

static struct watched start_subject(const char *service, const char *first_step)
{
    const char *const *argv = WORDS(test_built("tests/inspected_subject"));
    struct watched subject = {.child = real_node_run_probed(&node, service, LH_MIB, argv)};
    step(&subject, first_step);
    return subject;
}

static struct child start_dump(const struct watched *subject)
{
    return cli_start(fleet.home,
                     WORDS("dump", "--pid", test_text("%d", subject->child.pid), "--max-pause",
                           "10m", "--output", test_text("%s/core", test_folder())));
}

static pid_t tracer_of(const struct watched *subject)
{
    struct thread first;
    return thread_read(subject->child.pid, &first) ? first.tracer : 0;
}

/// A thread that cannot stop keeps each pause going for half a second.
static struct stall stall_dump(void)
{
    struct stall stall = {.subject = start_subject("stuck", "vfork")};
    wait_until(count_threads_in(stall.subject.child.pid, 'D') == 1);
    for (int tries = 0; tries < 20; tries++) {
        stall.cli = start_dump(&stall.subject);
        wait_until((stall.inspector = tracer_of(&stall.subject)) || child_has_ended(&stall.cli));
        if (!stall.inspector)
            continue;
        kill(stall.inspector, SIGSTOP);
        struct thread inspector;
        wait_until(!thread_read(stall.inspector, &inspector) || inspector.state == 'T');
        if (tracer_of(&stall.subject))
            return stall;
        kill(stall.inspector, SIGCONT);
        child_wait(&stall.cli);
    }
    fail_msg("no dump was caught in its pause");
    return stall;
}

static void assert_let_go(struct stall *stall, const char *reason)
{
    assert_int_equal(child_wait(&stall->cli), 1);
    assert_contains(child_errors(&stall->cli), reason);
    wait_until(!cli_is_running(stall->inspector));
    assert_runs_freely(&stall->subject);
    step(&stall->subject, "open_gate");
    assert_int_equal(child_wait(&stall->subject.child), 0);
}

static json_t *dumps_of(const struct watched *subject)
{
    const char *pid = test_text("%d", subject->child.pid);
    return cli_at(cli_ask(fleet.home, WORDS("dump", "list", "--pid", pid)), "dumps");
}

static void remove_latest(const struct watched *subject)
{
    cli_ask(fleet.home, WORDS("dump", "remove", cli_text(dumps_of(subject), "0.id")));
}

TEST(removing_a_dump_ends_its_pause)
{
    struct stall stall = stall_dump();
    remove_latest(&stall.subject);
    assert_let_go(&stall, "no such dump");
    wait_until(strstr(child_errors(&node.agent), "it was removed while it was being taken"));
}

TEST(killing_the_agent_ends_the_pause)
{
    struct stall stall = stall_dump();
    child_stop(&node.agent, SIGKILL);
    wait_until(!tracer_of(&stall.subject));
    real_node_restart(&node);
    assert_let_go(&stall, LH_DUMP_STOPPED);
}

TEST(an_agent_that_is_stopped_ends_the_pause_and_the_dumps_that_wait)
{
    struct stall stall = stall_dump();
    struct watched other = start_subject("other", "keep");
    struct child waiting = start_dump(&other);
    wait_until(json_array_size(dumps_of(&other)));
    assert_int_equal(child_stop(&node.agent, SIGTERM), 0);
    assert_contains(child_errors(&node.agent), "(other): " LH_DUMP_STOPPED);
    real_node_restart(&node);
    assert_let_go(&stall, LH_DUMP_STOPPED);
    assert_int_equal(child_wait(&waiting), 1);
    assert_contains(child_errors(&waiting), LH_DUMP_STOPPED);
    assert_int_equal(child_wait(&other.child), 0);
}

TEST(a_triggers_dump_does_not_wait_for_a_persons)
{
    struct stall stall = stall_dump();
    struct watched cart = start_subject("cart", "scatter 4096 1");
    cli_ask(fleet.home, WORDS("trigger", "add", "big", "--service", "cart", "--above", "12M",
                              "--action", "dump"));
    wait_until(strstr(child_errors(&node.agent), "(cart) is ready"));
    assert_int_equal(tracer_of(&stall.subject), stall.inspector);
    assert_int_equal(child_wait(&cart.child), 0);
    kill(stall.inspector, SIGKILL);
    assert_let_go(&stall, "leakhound-inspect was killed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removing_a_dump_ends_its_pause),
        cmocka_unit_test(killing_the_agent_ends_the_pause),
        cmocka_unit_test(an_agent_that_is_stopped_ends_the_pause_and_the_dumps_that_wait),
        cmocka_unit_test(a_triggers_dump_does_not_wait_for_a_persons),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
