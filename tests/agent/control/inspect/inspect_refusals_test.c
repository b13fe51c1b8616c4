// What is refused before anything is stopped, and with which words.
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "agent/control/inject/refusal.h"
#include "agent/control/inject/threads.h"
#include "agent/control/inspect/room.h"
#include "base/file.h"
#include "tests/agent/control/inspect/inspecting.h"
#include "tests/e2e/memory_cgroup.h"
#include "tests/support/cli.h"

/// A stop would add to these, as long as the subject sleeps.
static char *switches_of(const struct watched *subject)
{
    wait_until(count_threads_in(subject->child.pid, 'R') == 0);
    char *line = strstr(proc_text(subject->child.pid, "status"), "\nvoluntary_ctxt_switches") + 1;
    return strsep(&line, "\n");
}

static void assert_refused_unstopped(const struct watched *subject,
                                     const struct inspection_order *order, enum lh_code code,
                                     const char *words)
{
    const char *before = switches_of(subject);
    assert_fails(try_order(order), code, words);
    assert_string_equal(switches_of(subject), before);
}

TEST(a_plan_stops_nothing_and_a_longer_pause_than_allowed_is_refused)
{
    enum { PAGES = 16384 };
    struct watched subject = start_inspected(test_text("scatter %d 1", PAGES));
    struct inspection_order order = order_dump(subject.child.pid);
    order.max_pause_ms = 1;
    assert_refused_unstopped(&subject, &order, LH_LIMIT,
                             " ms, and the limit is 1 ms; on a drained node, allow more with "
                             "--max-pause");
    const char *before = switches_of(&subject);
    order.only_plans = true;
    Lh__Inspection *inspection = carry_out(&order);
    assert_in_range(inspection->plan->bytes, PAGES * PAGE_BYTES, PAGES * PAGE_BYTES + LH_MIB);
    assert_int_equal(inspection->plan->threads, 1);
    assert_false(inspection->has_pause_us);
    assert_int_not_equal(access(order.dump_path, F_OK), 0);
    assert_string_equal(switches_of(&subject), before);
    finish(&subject);
}

TEST(a_pid_that_is_not_that_of_the_process_meant_is_refused)
{
    struct watched subject = start_inspected("sleepers 1");
    struct inspection_order order = order_dump(subject.child.pid);
    order.start_ticks--;
    assert_refused_unstopped(&subject, &order, LH_NOT_FOUND, "it has ended");
    thread_list threads;
    assert_ok(threads_list(test_arena(), subject.child.pid, &threads));
    order = order_dump(threads.items[1].tid);
    assert_refused_unstopped(&subject, &order, LH_FAILED,
                             test_text("it is a thread of process %d", subject.child.pid));
    order.pid = INT32_MAX;
    assert_fails(try_order(&order), LH_NOT_FOUND,
                 "cannot dump process 2147483647: there is no such process");
    finish(&subject);
}

TEST(a_traced_process_is_refused)
{
    struct watched subject = start_inspected("keep");
    assert_int_equal(ptrace(PTRACE_SEIZE, subject.child.pid, NULL, NULL), 0);
    struct inspection_order order = order_dump(subject.child.pid);
    assert_refused_unstopped(&subject, &order, LH_UNAVAILABLE,
                             test_text("already traced, by process %d", getpid()));
    finish(&subject);
}

TEST(a_kernel_thread_is_refused)
{
    struct thread thread = {.tid = 2, .process = 2, .is_of_kernel = true};
    assert_fails(refusal_to_trace(2, &thread), LH_UNSUPPORTED, "it is a kernel thread");
}

TEST(a_32_bit_program_is_refused)
{
    struct child subject =
        child_start(WORDS(test_built("tests/confined_32_bit_subject")), (struct child_options){0});
    wait_until(*child_output(&subject) || child_has_ended(&subject));
    if (subject.has_ended)
        skip(); // the kernel runs none
    struct inspection_order order = order_dump(subject.pid);
    assert_fails(try_order(&order), LH_UNSUPPORTED, "it is a 32-bit program");
    assert_int_equal(child_stop(&subject, SIGTERM), 128 + SIGTERM);
}

TEST(an_inspector_without_rights_is_told_so)
{
    struct watched subject = start_inspected("forbid_dumps");
    const char *folder = test_folder();
    const char *const *copy = WORDS("sh", "-c", "cp \"$0\" \"$1\" && chmod 755 \"$1\"",
                                    test_built("libexec/leakhound/leakhound-inspect"), folder);
    assert_int_equal(child_run(copy, (struct child_options){0}).status, 0);
    struct child inspector = child_run(WORDS(test_text("%s/leakhound-inspect", folder), "--plan",
                                             test_text("--pid=%d", subject.child.pid)),
                                       (struct child_options){.as_nobody = true});
    if (inspector.status == 127)
        skip(); // its libraries are not open to every user
    assert_contains(child_errors(&inspector), "root or CAP_SYS_PTRACE");
    assert_int_equal(inspector.status, INSPECTION_FAILED_STATUS + LH_DENIED);
    finish(&subject);
}

TEST(a_dump_needs_a_folder_with_room_and_replaces_no_file)
{
    struct watched subject = start_inspected("keep");
    struct inspection_order order = order_dump(subject.child.pid);
    assert_ok(lh_file_replace(order.dump_path, lh_bytes_of_text("mine"), 0600));
    assert_refused_unstopped(&subject, &order, LH_FAILED, "exists already");
    order.dump_path = test_text("%s/absent/core.zst", test_folder());
    assert_refused_unstopped(&subject, &order, LH_NOT_FOUND, "/absent");
    order.dump_path = "/proc/core.zst"; // which has no space at all
    assert_refused_unstopped(&subject, &order, LH_LIMIT, "but /proc has only 0 B free");
    finish(&subject);
}

TEST(a_copy_that_is_larger_than_memory_is_refused)
{
    assert_fails(room_check_memory(UINT64_C(1) << 50, "copy"), LH_LIMIT, "the copy needs about");
    assert_ok(room_check_memory(LH_MIB, "copy"));
}

static struct child plan_in_cgroup(const struct watched *subject)
{
    struct child shell = child_start(WORDS("sh", "-c", "read go; exec \"$0\" --plan --pid $1",
                                           test_built("libexec/leakhound/leakhound-inspect"),
                                           test_text("%d", subject->child.pid)),
                                     (struct child_options){0});
    confine(shell.pid);
    child_wait(&shell);
    return shell;
}

TEST(a_scan_needs_room_in_its_cgroup_for_the_copy_and_for_each_block)
{
    make_cgroup(128 * LH_MIB);
    struct watched of_few = start_inspected("scatter 12288 1");
    assert_int_equal(plan_in_cgroup(&of_few).status, 0);
    struct watched of_many = start_inspected("keep 1572864 24"); // as large
    struct child inspector = plan_in_cgroup(&of_many);
    assert_contains(child_errors(&inspector), "the scan needs about 2");
    assert_contains(child_errors(&inspector), "the agent's cgroup has only 12");
    assert_int_equal(inspector.status, INSPECTION_FAILED_STATUS + LH_LIMIT);
    finish(&of_few);
    finish(&of_many);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_stops_nothing_and_a_longer_pause_than_allowed_is_refused),
        cmocka_unit_test(a_pid_that_is_not_that_of_the_process_meant_is_refused),
        cmocka_unit_test(a_traced_process_is_refused),
        cmocka_unit_test(a_kernel_thread_is_refused),
        cmocka_unit_test(a_32_bit_program_is_refused),
        cmocka_unit_test(an_inspector_without_rights_is_told_so),
        cmocka_unit_test(a_dump_needs_a_folder_with_room_and_replaces_no_file),
        cmocka_unit_test(a_copy_that_is_larger_than_memory_is_refused),
        cmocka_unit_test(a_scan_needs_room_in_its_cgroup_for_the_copy_and_for_each_block),
    };
    return cmocka_run_group_tests(tests, NULL, remove_cgroup);
}
