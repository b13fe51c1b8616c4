// A scan of a live process, and how its child is confined.
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/control/inspect/restraint.h"
#include "tests/agent/control/inspect/inspecting.h"

static Lh__HeapScan *scan_of(pid_t pid)
{
    struct inspection_order order = order_scan(pid);
    Lh__Inspection *inspection = carry_out(&order);
    assert_true(inspection->pause_us > 0);
    assert_int_equal(inspection->scan->pid, pid);
    assert_false(inspection->scan->partial);
    assert_false(inspection->scan->losses_unsure);
    return inspection->scan;
}

TEST(blocks_that_only_the_kernel_or_hidden_memory_holds_are_not_lost)
{
    const char *const *means[] = {WORDS(EXACT), NULL};
    for (size_t i = 0; i < LH_COUNT(means); i++) {
        struct watched subject = watch("inspected_subject", means[i]);
        step(&subject, test_text("hide_block %d", WITHHELD));
        step(&subject, test_text("hide_block %d", CLOSED));
        step(&subject, test_text("hide_block %d", SHARED));
        step(&subject, "leave_block");
        step(&subject, "keep 1000 72");
        const Lh__Holdings *holdings = scan_of(subject.child.pid)->holdings;
        assert_in_range(holdings->live_count, 1004, 1020);
        assert_int_equal(holdings->lost_count, 0);
        step(&subject, "close_set");
        assert_int_equal(scan_of(subject.child.pid)->holdings->lost_count, 1);
        assert_runs_freely(&subject);
        finish(&subject);
    }
}

TEST(a_process_in_a_pid_namespace_has_its_own_ids_in_a_dump_and_the_nodes_in_a_scan)
{
    if (child_run(WORDS("unshare", "--pid", "--fork", "true"), (struct child_options){0}).status)
        skip();
    struct watched outer = watch_unprobed(
        WORDS("unshare", "--pid", "--kill-child", test_built("tests/inspected_subject")),
        (struct child_options){0});
    step(&outer, "sleepers 1");
    pid_t pid = (pid_t)strtol(
        proc_text(outer.child.pid, test_text("task/%d/children", outer.child.pid)), NULL, 10);
    struct core core = take_dump(pid).core;
    assert_int_equal(core.pid, 1);
    assert_int_equal(core.threads[1].id, 2);
    scan_of(pid);
    finish(&outer);
}

TEST(a_confined_scan_names_generated_code)
{
    struct watched subject = watch("stack_subject", WORDS(EXACT));
    step(&subject, "from_listed_code 30");
    struct lh_bytes stacks;
    assert_ok(lh_pb_pack(test_arena(), &scan_of(subject.child.pid)->stacks->base, &stacks));
    assert_int_equal(unlink(test_text("/tmp/perf-%d.map", subject.child.pid)), 0);
    assert_non_null(memmem(stacks.data, stacks.len, "/srv/app.js", strlen("/srv/app.js")));
    finish(&subject);
}

/// Gives the line of the first check that fails, or 0.
static int try_confinement(pid_t parent)
{
    if (restraint_begin(parent) || restraint_enter_scan(LH_MIB, 64 * LH_MIB))
        return __LINE__;
    if (open("/dev/null", O_RDONLY) >= 0 || socket(AF_UNIX, SOCK_STREAM, 0) >= 0 ||
        kill(parent, 0) == 0)
        return __LINE__;
    if (mmap(NULL, LH_MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ||
        mmap(NULL, 64 * LH_MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        return __LINE__;
    return 0;
}

TEST(a_scan_has_no_privileges_no_files_and_limited_memory)
{
    int ends[2];
    sem_t never;
    assert_int_equal(sem_init(&never, 0, 0), 0);
    assert_int_equal(pipe(ends), 0);
    pid_t parent = getpid(), pid = fork();
    if (!pid) {
        int line = try_confinement(parent);
        if (write(ends[1], &line, sizeof line) > 0)
            sem_wait(&never);
        _exit(1);
    }
    close(ends[1]);
    int line = -1;
    assert_int_equal(read(ends[0], &line, sizeof line), sizeof line);
    const char *status = proc_text(pid, "status"), *limits = proc_text(pid, "limits");
    assert_int_equal(kill(pid, SIGKILL), 0);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    assert_int_equal(line, 0);
    assert_contains(status, "CapPrm:\t0000000000000000");
    assert_contains(status, "NoNewPrivs:\t1");
    assert_contains(limits, "Max cpu time              60 ");
    assert_contains(limits, "Max core file size        0 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_that_only_the_kernel_or_hidden_memory_holds_are_not_lost),
        cmocka_unit_test(
            a_process_in_a_pid_namespace_has_its_own_ids_in_a_dump_and_the_nodes_in_a_scan),
        cmocka_unit_test(a_confined_scan_names_generated_code),
        cmocka_unit_test(a_scan_has_no_privileges_no_files_and_limited_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
