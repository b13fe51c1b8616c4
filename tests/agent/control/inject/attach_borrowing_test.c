// The thread that loads the probe goes on as if nothing had happened, whatever the injector does.
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/agent/control/inject/attaching.h"

enum { CALL_COUNT = 9 };

#define BRIEFLY WORDS("--timeout", "100ms")

/// Holds up the subject's allocations, and so a dlopen in it.
struct gate {
    const char *path, *reached;
};

static bool has_state(const struct watched *subject, char state)
{
    return strstr(proc_text(subject->child.pid, "status"), test_text("State:\t%c", state));
}

static bool is_traced(const struct watched *subject)
{
    return !strstr(proc_text(subject->child.pid, "status"), "TracerPid:\t0");
}

static void send_signal(const struct watched *subject, int signal_number)
{
    assert_int_equal(kill(subject->child.pid, signal_number), 0);
}

static void await_answer(struct watched *subject)
{
    subject->step_count++;
    wait_until(strlen(child_output(&subject->child)) == subject->step_count ||
               child_has_ended(&subject->child));
    assert_string_equal(child_errors(&subject->child), "");
    assert_false(subject->child.has_ended);
}

static void release(struct watched *subject)
{
    send_signal(subject, SIGUSR1);
    await_answer(subject);
}

/// With no injector, a signal from before the return counts as one from before the call.
static void release_once_back(struct watched *subject, bool sleeps)
{
    wait_until(strstr(proc_text(subject->child.pid, "status"), "SigBlk:\t00000000"));
    wait_until(has_state(subject, 'S') || !sleeps);
    release(subject);
}

static struct watched start_asleep(const char *const *environment, const char *first_step)
{
    struct watched subject = start_unprobed("borrowed_subject", environment, first_step);
    wait_until(has_state(&subject, 'S'));
    return subject;
}

static struct watched start_gated(const char *first_step, struct gate *gate)
{
    const char *folder = test_folder();
    *gate = (struct gate){test_text("%s/gate", folder), test_text("%s/reached", folder)};
    struct watched subject =
        start_unprobed("borrowed_subject",
                       WORDS(preload_test_allocator(), test_text("GATE=%s", gate->path),
                             test_text("GATE_REACHED=%s", gate->reached)),
                       first_step);
    if (strcmp(first_step, "spin") != 0)
        wait_until(has_state(&subject, 'S'));
    assert_ok(lh_file_replace(gate->path, lh_bytes_of_text(""), 0600));
    return subject;
}

static struct child inject_up_to(struct watched *subject, struct gate gate)
{
    struct child injector = start_injector(subject, NULL);
    wait_until(access(gate.reached, F_OK) == 0 || child_has_ended(&injector));
    if (injector.has_ended)
        assert_int_equal(wait_for_injector(&injector), -1);
    return injector;
}

static void open_gate(struct gate gate)
{
    assert_int_equal(unlink(gate.path), 0);
}

static void need_vector_registers(void)
{
    if (!__builtin_cpu_supports("avx")) {
        print_message("skipped: the subject needs AVX\n");
        skip();
    }
}

TEST(a_blocking_call_goes_on_waiting)
{
    for (int call = 0; call < CALL_COUNT; call++) {
        struct watched subject = start_asleep(NULL, test_text("block %d", call));
        attach_to(&subject, NULL);
        wait_until(has_state(&subject, 'S'));
        release(&subject);
        finish_attached(&subject);
    }
}

TEST(a_timed_wait_ends_neither_early_nor_with_an_error)
{
    struct watched subject = start_asleep(NULL, "sleep_ms 500");
    attach_to(&subject, NULL);
    await_answer(&subject);
    finish_attached(&subject);
}

TEST(registers_red_zone_errno_and_dlerror_are_kept)
{
    need_vector_registers();
    struct watched subject = start_unprobed("borrowed_subject", NULL, "spin");
    attach_to(&subject, NULL);
    release(&subject);
    finish_attached(&subject);
}

TEST(a_thread_that_only_fills_or_reads_memory_is_borrowed)
{
    for (const char *const *work = WORDS("stay_in_libc 0", "stay_in_libc 1"); *work; work++) {
        struct watched subject = start_unprobed("borrowed_subject", NULL, *work);
        attach_to(&subject, WORDS("--timeout", "5s"));
        release(&subject);
        finish_attached(&subject);
    }
}

TEST(a_small_stack_is_enough)
{
    struct watched subject = start_asleep(NULL, "stay_on_fiber");
    attach_to(&subject, NULL);
    step(&subject, "");
    finish_attached(&subject);
}

TEST(a_process_whose_first_thread_has_ended_is_attached)
{
    struct watched subject = start_unprobed("borrowed_subject", NULL, "end_first_thread");
    attach_to(&subject, NULL);
    finish_attached(&subject);
}

TEST(no_signal_is_lost)
{
    for (int round = 0; round < test_rounds(3, 100); round++) {
        struct watched subject = start_asleep(NULL, "count_signals");
        struct child injector = start_injector(&subject, NULL);
        int sent = 0;
        for (; !child_has_ended(&injector); usleep(200))
            sent += sigqueue(subject.child.pid, SIGRTMIN, (union sigval){0}) == 0;
        assert_int_equal(wait_for_injector(&injector), 0);
        step(&subject, test_text("check_signals %d", sent));
        finish(&subject);
    }
}

TEST(a_signal_during_the_load_still_interrupts_the_call)
{
    for (int call = 0; call < CALL_COUNT; call++) {
        struct gate gate;
        struct watched subject = start_gated(test_text("block %d", call), &gate);
        struct child injector = inject_up_to(&subject, gate);
        send_signal(&subject, SIGUSR1);
        open_gate(gate);
        assert_int_equal(child_wait(&injector), 0);
        await_answer(&subject);
        finish(&subject);
    }
}

TEST(a_stopped_process_is_refused_and_stays_stopped)
{
    struct watched subject = start_asleep(NULL, "block 0");
    send_signal(&subject, SIGSTOP);
    wait_until(has_state(&subject, 'T'));
    assert_refused(&subject, NULL, "is stopped");
    assert_true(has_state(&subject, 'T'));
    send_signal(&subject, SIGCONT);
    attach_to(&subject, NULL);
    release(&subject);
    finish_attached(&subject);
}

TEST(a_stop_during_the_load_is_obeyed)
{
    struct gate gate;
    struct watched subject = start_gated("block 0", &gate);
    struct child injector = inject_up_to(&subject, gate);
    send_signal(&subject, SIGSTOP);
    wait_until(!strstr(proc_text(subject.child.pid, "status"), "ShdPnd:\t0000000000040000"));
    open_gate(gate);
    usleep(100000);
    assert_false(has_offer(&subject));
    send_signal(&subject, SIGCONT);
    assert_int_equal(child_wait(&injector), 0);
    release(&subject);
    finish(&subject);
}

static void assert_gives_up(struct watched *subject, const char *cause)
{
    wait_until(has_state(subject, 'S'));
    assert_refused(subject, BRIEFLY, cause);
    assert_false(is_traced(subject));
    assert_lacks(proc_text(subject->child.pid, "maps"), "libleakhound");
}

TEST(it_gives_up_while_the_loader_is_locked)
{
    struct watched subject = start_asleep(NULL, "stay_in_loader");
    assert_gives_up(&subject, "loader stayed busy");
    release(&subject);
    attach_to(&subject, NULL);
    finish_attached(&subject);
}

TEST(it_gives_up_in_a_handler_that_interrupted_the_allocator)
{
    struct gate gate;
    struct watched subject = start_gated("count_signals", &gate);
    child_write(&subject.child, "allocate_under_handler\n");
    wait_until(access(gate.reached, F_OK) == 0);
    send_signal(&subject, SIGUSR2);
    await_answer(&subject);
    assert_gives_up(&subject, "signal handlers");
    open_gate(gate);
    release(&subject);
    finish(&subject);
}

TEST(a_thread_that_lives_in_a_handler_which_interrupted_no_work_is_borrowed)
{
    for (int waits = 0; waits <= 1; waits++) {
        struct watched subject = start_asleep(NULL, test_text("rest_under_handler %d", waits));
        attach_to(&subject, WORDS("--timeout", "5s"));
        release(&subject);
        finish_attached(&subject);
    }
}

TEST(it_does_not_cut_a_blocked_write_short)
{
    struct watched subject = start_asleep(NULL, "stay_in_write");
    assert_gives_up(&subject, "must not be interrupted");
    release(&subject);
    finish(&subject);
}

TEST(it_does_not_cut_a_wait_for_a_whole_message_short)
{
    for (int has_header = 0; has_header <= 1; has_header++) {
        struct watched subject = start_asleep(NULL, test_text("stay_in_receive %d", has_header));
        assert_gives_up(&subject, "must not be interrupted");
        release(&subject);
        finish(&subject);
    }
}

TEST(it_gives_up_in_a_fork_handler)
{
    for (int sleeps = 0; sleeps <= 1; sleeps++) {
        struct watched subject =
            start_unprobed("borrowed_subject", NULL, test_text("stay_in_fork %d", sleeps));
        wait_until(!sleeps || has_state(&subject, 'S'));
        assert_refused(&subject, WORDS("--timeout", "1s"), "fork handlers");
        assert_lacks(proc_text(subject.child.pid, "maps"), "libleakhound");
        release(&subject);
        attach_to(&subject, NULL);
        finish_attached(&subject);
    }
}

TEST(a_load_that_times_out_leaves_the_probe_idle_and_can_be_repeated)
{
    struct gate gate;
    struct watched subject = start_gated("block 1", &gate);
    assert_refused(&subject, BRIEFLY, "timed out in its dlopen");
    assert_false(is_traced(&subject));
    open_gate(gate);
    wait_until(strstr(proc_text(subject.child.pid, "maps"), "libleakhound"));
    release_once_back(&subject, true);
    assert_false(has_offer(&subject));
    attach_to(&subject, NULL);
    finish_attached(&subject);
}

TEST(the_thread_returns_by_itself_if_the_injector_is_killed_during_the_load)
{
    need_vector_registers();
    for (int call = 0; call <= CALL_COUNT; call++) {
        struct gate gate;
        struct watched subject =
            start_gated(call < CALL_COUNT ? test_text("block %d", call) : "spin", &gate);
        struct child injector = inject_up_to(&subject, gate);
        child_stop(&injector, SIGKILL);
        open_gate(gate);
        take_ledger(&subject);
        release_once_back(&subject, call < CALL_COUNT);
        finish_attached(&subject);
    }
}

TEST(killing_the_injector_at_any_moment_does_no_harm)
{
    need_vector_registers();
    for (int round = 0; round < test_rounds(20, 1000); round++) {
        struct watched subject = start_unprobed("borrowed_subject", NULL, "spin");
        struct child injector = start_injector(&subject, NULL);
        while (!is_traced(&subject) && !child_has_ended(&injector))
            usleep(50);
        usleep(round * 137 % 3000);
        if (!injector.has_ended)
            child_stop(&injector, SIGKILL);
        child_wait(&injector);
        release(&subject);
        finish(&subject);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blocking_call_goes_on_waiting),
        cmocka_unit_test(a_timed_wait_ends_neither_early_nor_with_an_error),
        cmocka_unit_test(registers_red_zone_errno_and_dlerror_are_kept),
        cmocka_unit_test(a_thread_that_only_fills_or_reads_memory_is_borrowed),
        cmocka_unit_test(a_small_stack_is_enough),
        cmocka_unit_test(a_process_whose_first_thread_has_ended_is_attached),
        cmocka_unit_test(no_signal_is_lost),
        cmocka_unit_test(a_signal_during_the_load_still_interrupts_the_call),
        cmocka_unit_test(a_stopped_process_is_refused_and_stays_stopped),
        cmocka_unit_test(a_stop_during_the_load_is_obeyed),
        cmocka_unit_test(it_gives_up_while_the_loader_is_locked),
        cmocka_unit_test(it_gives_up_in_a_handler_that_interrupted_the_allocator),
        cmocka_unit_test(a_thread_that_lives_in_a_handler_which_interrupted_no_work_is_borrowed),
        cmocka_unit_test(it_does_not_cut_a_blocked_write_short),
        cmocka_unit_test(it_does_not_cut_a_wait_for_a_whole_message_short),
        cmocka_unit_test(it_gives_up_in_a_fork_handler),
        cmocka_unit_test(a_load_that_times_out_leaves_the_probe_idle_and_can_be_repeated),
        cmocka_unit_test(the_thread_returns_by_itself_if_the_injector_is_killed_during_the_load),
        cmocka_unit_test(killing_the_injector_at_any_moment_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
