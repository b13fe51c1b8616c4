#include <signal.h>

#include "agent/collect/process.h"
#include "base/file.h"
#include "tests/support/child.h"

static struct child start_shell(struct process *process, bool with_pidfd)
{
    struct child child = child_start(WORDS("sh"), (struct child_options){0});
    process_init(process, child.pid, -1);
    if (!with_pidfd)
        lh_close(&process->pidfd);
    assert_false(process_has_ended(process));
    return child;
}

static void check_end(bool with_pidfd, const char *command, const char *reason)
{
    struct process process;
    struct child child = start_shell(&process, with_pidfd);
    child_write(&child, command);
    wait_until(process_has_ended(&process));
    int status;
    assert_true(process_wait_status(&process, &status));
    assert_string_equal(process_describe_status(status).text, reason);
    child_wait(&child);
    assert_true(process_has_ended(&process));
    process_deinit(&process);
}

TEST(an_end_is_noticed_with_its_reason)
{
    check_end(true, "exit 0\n", "exit");
    check_end(true, "exit 3\n", "exit status 3");
    check_end(true, "kill -9 $$\n", "killed by SIGKILL");
}

TEST(polling_stands_in_for_a_pidfd)
{
    check_end(false, "exit 3\n", "exit status 3");
}

TEST(no_reason_is_made_up)
{
    struct process process;
    struct child child = start_shell(&process, false);
    child_stop(&child, SIGKILL);
    assert_false(process_wait_status(&process, &(int){0}));
}

TEST(another_process_with_the_same_pid_is_an_end)
{
    struct process process;
    struct child child = start_shell(&process, false);
    process.start_ticks--;
    assert_true(process_has_ended(&process));
    child_wait(&child);
}

TEST(a_process_that_has_gone_gives_an_ended_handle)
{
    struct child child = child_run(WORDS("true"), (struct child_options){0});
    struct process process;
    process_init(&process, child.pid, -1);
    assert_true(process_has_ended(&process));
    assert_int_equal(process.start_ticks, 0);
    process_deinit(&process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_end_is_noticed_with_its_reason),
        cmocka_unit_test(polling_stands_in_for_a_pidfd),
        cmocka_unit_test(no_reason_is_made_up),
        cmocka_unit_test(another_process_with_the_same_pid_is_an_end),
        cmocka_unit_test(a_process_that_has_gone_gives_an_ended_handle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
