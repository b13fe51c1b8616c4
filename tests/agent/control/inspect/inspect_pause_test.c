// Whatever happens during the pause, the process runs on and notices nothing.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/control/inject/threads.h"
#include "agent/control/inspect/capture.h"
#include "tests/agent/control/inspect/inspecting.h"
#include "tests/support/cli.h"

enum { WAITERS = 3 };

/// A thread that cannot stop keeps the pause going, for half a second.
static struct watched start_unstoppable(void)
{
    struct watched subject = start_inspected(test_text("waiters %d", WAITERS));
    step(&subject, "vfork");
    wait_until(count_threads_in(subject.child.pid, 'D') == 1 &&
               count_threads_in(subject.child.pid, 'S') == WAITERS + 1);
    return subject;
}

/// By then it has mended the waits of the threads that have stopped.
static bool waits_for_last_thread(pid_t inspector, pid_t pid)
{
    return count_threads_in(pid, 't') == WAITERS + 1 &&
           !strstr(proc_text(inspector, "status"), "State:\tR");
}

static bool is_copying(pid_t inspector, pid_t pid)
{
    return strstr(proc_text(pid, "status"), "State:\tt") &&
           !strstr(proc_text(inspector, "status"), "Threads:\t1\n");
}

/// Gives an inspector that SIGSTOP has caught at that point of its pause, and its folder.
static struct child catch_when(bool (*is_there)(pid_t inspector, pid_t pid), pid_t pid,
                               int64_t max_pause_ms, const char **folder)
{
    for (int tries = 0; tries < 50; tries++) {
        struct child inspector = start_inspector(pid, *folder = test_folder(), max_pause_ms);
        wait_until(child_has_ended(&inspector) || is_there(inspector.pid, pid));
        if (inspector.has_ended)
            continue;
        kill(inspector.pid, SIGSTOP);
        wait_until(child_has_ended(&inspector) ||
                   strstr(proc_text(inspector.pid, "status"), "State:\tT"));
        if (!inspector.has_ended && is_there(inspector.pid, pid))
            return inspector;
        child_stop(&inspector, SIGKILL);
    }
    fail_msg("the inspector was never caught in its pause");
    return (struct child){0};
}

static void assert_unharmed(struct watched *subject)
{
    assert_runs_freely(subject);
    wait_until(count_threads_in(subject->child.pid, 'R') == 0);
    finish(subject);
}

TEST(waits_that_a_stop_would_fail_go_on)
{
    struct watched subject = start_inspected("waiters 2 1");
    for (int round = 0; round < 3; round++) {
        wait_until(count_threads_in(subject.child.pid, 'S') == 4);
        Lh__Inspection *inspection = take_dump(subject.child.pid).inspection;
        assert_int_equal(inspection->plan->threads, 4);
        assert_true(inspection->pause_us > 0);
    }
    assert_unharmed(&subject);
}

TEST(no_signal_is_lost_or_repeated)
{
    struct watched subject = start_inspected("signaller");
    for (int round = test_rounds(15, 500); round; round--)
        take_dump(subject.child.pid);
    assert_runs_freely(&subject);
    finish(&subject);
}

TEST(threads_that_come_and_go_are_all_stopped)
{
    enum { CHAINS = 2 };
    struct watched subject = start_inspected(test_text("churn %d", CHAINS));
    for (int round = test_rounds(15, 500); round; round--) {
        struct core core = take_dump(subject.child.pid).core;
        assert_true(core.thread_count > CHAINS);
        assert_in_range(core_word(&core, page_address(PLAIN, 0)) -
                            core_word(&core, page_address(SHARED, 0)),
                        0, CHAINS);
    }
    assert_runs_freely(&subject);
    finish(&subject);
}

TEST(thousands_of_threads_are_all_in_the_core)
{
    int count = test_rounds(2000, 10000);
    struct watched subject = start_inspected(test_text("sleepers %d", count));
    assert_int_equal(take_dump(subject.child.pid).core.thread_count, count + 1);
    assert_unharmed(&subject);
}

TEST(inspectors_of_one_process_take_turns)
{
    struct watched subject = start_inspected("scatter 4096 1");
    struct child inspectors[4];
    for (size_t i = 0; i < LH_COUNT(inspectors); i++)
        inspectors[i] = start_inspector(subject.child.pid, test_folder(), LH_MINUTE_MS);
    for (size_t i = 0; i < LH_COUNT(inspectors); i++) {
        int status = child_wait(&inspectors[i]);
        assert_string_equal(child_errors(&inspectors[i]), "");
        assert_int_equal(status, 0);
    }
    assert_unharmed(&subject);
}

TEST(a_first_thread_that_has_ended_is_left_out)
{
    struct watched subject = start_inspected("end_first_thread");
    wait_until(strstr(proc_text(subject.child.pid, "status"), "State:\tZ"));
    struct core core = take_dump(subject.child.pid).core;
    assert_int_equal(core.thread_count, 1);
    assert_int_equal(core.pid, subject.child.pid);
    assert_int_not_equal(core.threads[0].id, subject.child.pid);
    assert_unharmed(&subject);
}

TEST(a_stopped_process_stays_stopped)
{
    struct watched subject = start_inspected("sleepers 2");
    kill(subject.child.pid, SIGSTOP);
    wait_until(count_threads_in(subject.child.pid, 'T') == 3);
    assert_int_equal(take_dump(subject.child.pid).core.thread_count, 3);
    wait_until(count_threads_in(subject.child.pid, 'T') == 3);
    kill(subject.child.pid, SIGCONT);
    assert_unharmed(&subject);
}

TEST(a_thread_that_will_not_stop_is_named_and_the_rest_are_let_go)
{
    struct watched subject = start_unstoppable();
    struct inspection_order order = order_dump(subject.child.pid);
    assert_fails(try_order(&order), LH_UNAVAILABLE, "did not stop in time: it waits in the kernel");
    assert_runs_freely(&subject);
    step(&subject, "open_gate");
    wait_until(count_threads_in(subject.child.pid, 'D') == 0);
    assert_unharmed(&subject);
}

TEST(the_process_runs_on_if_the_inspector_is_killed)
{
    struct watched subject = start_unstoppable();
    const char *folder;
    struct child inspector =
        catch_when(waits_for_last_thread, subject.child.pid, LH_MINUTE_MS, &folder);
    assert_contains(proc_text(inspector.pid, "oom_score_adj"), "1000");
    assert_int_equal(child_stop(&inspector, SIGKILL), 128 + SIGKILL);
    assert_true(cli_folder_is_empty(folder));
    assert_unharmed(&subject);
}

TEST(the_kernel_ends_a_pause_whose_inspector_hangs)
{
    struct watched subject = start_unstoppable();
    struct child inspector =
        catch_when(waits_for_last_thread, subject.child.pid, 400, &(const char *){NULL});
    assert_int_equal(child_wait(&inspector), 128 + SIGKILL);
    assert_unharmed(&subject);
}

static void assert_death_is_told(struct watched subject, bool (*is_there)(pid_t, pid_t))
{
    const char *folder;
    struct child inspector = catch_when(is_there, subject.child.pid, LH_MINUTE_MS, &folder);
    kill(subject.child.pid, SIGKILL);
    int status = child_stop(&inspector, SIGCONT);
    assert_contains(child_errors(&inspector), "it has ended");
    assert_int_equal(status, INSPECTION_FAILED_STATUS + LH_NOT_FOUND);
    assert_true(cli_folder_is_empty(folder));
    assert_int_equal(child_wait(&subject.child), 128 + SIGKILL);
}

TEST(a_process_that_is_killed_in_the_pause_gives_a_clear_error_and_no_file)
{
    assert_death_is_told(start_unstoppable(), waits_for_last_thread);
    assert_death_is_told(start_inspected("scatter 32768 1"), is_copying);
}

/// With no plan, which would refuse. In a child, which the timer may kill.
static bool is_broken_off(pid_t pid, int64_t max_pause_ms)
{
    pid_t child = fork();
    if (!child) {
        struct subject subject = {.pid = pid};
        struct sink sink = SINK_IN_MEMORY;
        if (threads_list(test_arena(), pid, &subject.threads) ||
            memory_open(pid, &subject.memory) || sink_reserve(&sink, 130 * LH_MIB))
            _exit(1);
        struct lh_error *error = capture_take(&subject, max_pause_ms, &sink, &(struct capture){0});
        _exit(!error || error->code != LH_LIMIT || !strstr(error->message, "--max-pause") ||
              count_threads_in(pid, 't'));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status == 0;
}

TEST(a_copy_that_overruns_the_pause_is_broken_off)
{
    struct watched subject = start_inspected("scatter 32768 1");
    wait_until(is_broken_off(subject.child.pid, 2)); // a busy machine may not even stop it by then
    assert_unharmed(&subject);
}

TEST(a_process_that_execs_meanwhile_gives_a_whole_core_or_a_clear_error)
{
    struct watched subject = watch_unprobed(WORDS(test_built("tests/inspected_subject"), "30"),
                                            (struct child_options){0});
    for (int round = test_rounds(30, 1000); round; round--) {
        struct inspection_order order = order_dump(subject.child.pid);
        struct lh_error *error = try_order(&order);
        if (error && error->code != LH_DENIED) // by Yama, until the new program has allowed it
            assert_fails(error, LH_NOT_FOUND, "started another program");
    }
    finish(&subject);
}

TEST(an_abandoned_inspection_ends_and_leaves_no_file)
{
    struct watched subject = start_inspected("scatter 32768 1");
    atomic_bool is_abandoned = true;
    struct inspection_order order = order_dump(subject.child.pid);
    order.is_abandoned = &is_abandoned;
    assert_fails(try_order(&order), LH_UNAVAILABLE, "was called off");
    assert_int_not_equal(access(order.dump_path, F_OK), 0);
    assert_unharmed(&subject);
}

TEST(the_inspector_dies_with_its_parent)
{
    struct watched subject = start_unstoppable();
    struct child shell = child_start(
        WORDS("sh", "-c", "while :; do \"$0\" --pid $1 --dump $2/core --parent $$; done",
              test_built("libexec/leakhound/leakhound-inspect"), test_text("%d", subject.child.pid),
              test_folder()),
        (struct child_options){0});
    struct thread first;
    wait_until(thread_read(subject.child.pid, &first) && first.tracer &&
               waits_for_last_thread(first.tracer, subject.child.pid));
    size_t said_len = strlen(child_errors(&shell));
    child_stop(&shell, SIGKILL);
    wait_until(!cli_is_running(first.tracer));
    assert_int_equal(strlen(child_errors(&shell)), said_len); // it did not live to give up
    assert_unharmed(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_that_a_stop_would_fail_go_on),
        cmocka_unit_test(no_signal_is_lost_or_repeated),
        cmocka_unit_test(threads_that_come_and_go_are_all_stopped),
        cmocka_unit_test(thousands_of_threads_are_all_in_the_core),
        cmocka_unit_test(inspectors_of_one_process_take_turns),
        cmocka_unit_test(a_first_thread_that_has_ended_is_left_out),
        cmocka_unit_test(a_stopped_process_stays_stopped),
        cmocka_unit_test(a_thread_that_will_not_stop_is_named_and_the_rest_are_let_go),
        cmocka_unit_test(the_process_runs_on_if_the_inspector_is_killed),
        cmocka_unit_test(the_kernel_ends_a_pause_whose_inspector_hangs),
        cmocka_unit_test(a_process_that_is_killed_in_the_pause_gives_a_clear_error_and_no_file),
        cmocka_unit_test(a_copy_that_overruns_the_pause_is_broken_off),
        cmocka_unit_test(a_process_that_execs_meanwhile_gives_a_whole_core_or_a_clear_error),
        cmocka_unit_test(an_abandoned_inspection_ends_and_leaves_no_file),
        cmocka_unit_test(the_inspector_dies_with_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
