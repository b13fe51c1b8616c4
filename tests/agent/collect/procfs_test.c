#include <grp.h>
#include <limits.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "tests/support/check.h"

static const char *stat_line(const char *command, char letter, int threads)
{
    return test_text("7 (%s) %c 1 7 7 0 -1 4194308 9 0 0 0 1 2 0 0 20 0 %d 0 4242 0 0 0 0 0 0 0 0 "
                     "0 0 0 0 0 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 768\n",
                     command, letter, threads);
}

TEST(a_command_cannot_forge_the_fields_after_it)
{
    struct proc_stat stat;
    assert_ok(proc_parse_stat(stat_line("a) R 1\n(b", 'Z', 1), &stat));
    assert_string_equal(stat.command, "a) R 1?(b");
    assert_true(stat.has_ended && stat.is_exiting);
    assert_int_equal(stat.start_ticks, 4242);
    assert_int_equal(stat.wait_status, 768);
}

TEST(a_process_outlives_its_first_thread)
{
    struct proc_stat stat;
    assert_ok(proc_parse_stat(stat_line("server", 'Z', 3), &stat));
    assert_false(stat.has_ended);
}

TEST(kernel_threads_and_forks_are_told_by_their_flags)
{
    const char *rest = "0 0 0 0 0 0 0 0 20 0 1 0 7 0 0";
    struct proc_stat stat;
    assert_ok(proc_parse_stat(test_text("2 (kthreadd) S 0 0 0 0 -1 2129984 %s", rest), &stat));
    assert_false(proc_is_live(&stat));
    assert_ok(proc_parse_stat(test_text("9 (worker) S 8 0 0 0 -1 4194368 %s", rest), &stat));
    assert_true(proc_is_live(&stat) && stat.is_fork && stat.parent == 8);
}

TEST(a_short_file_is_malformed)
{
    struct proc_stat stat;
    struct proc_status status;
    assert_fails(proc_parse_stat("", &stat), LH_MALFORMED, "no command");
    assert_fails(proc_parse_stat("7 (a) S 1 2", &stat), LH_MALFORMED, "only 5 fields");
    assert_fails(proc_parse_status("Name:\ta\n", &status), LH_MALFORMED, "no user");
}

TEST(private_bytes_include_swap)
{
    struct proc_status status;
    assert_ok(proc_parse_status("Name:\tVmRSS: 1\nUid:\t1\t2\t3\t4\nGid:\t5\t6\t7\t8\n"
                                "Groups:\t20 30 \nNSpid:\t900\t12\nVmSize:\t 500 kB\n"
                                "VmHWM:\t 400 kB\nVmRSS:\t 300 kB\nRssAnon:\t 200 kB\n"
                                "VmSwap:\t 50 kB\n",
                                &status));
    assert_true(status.has_memory);
    assert_int_equal(status.private_bytes, 250 * 1024);
    assert_int_equal(status.resident_bytes, 300 * 1024);
    assert_int_equal(status.peak_bytes, 400 * 1024);
    assert_int_equal(status.virtual_bytes, 500 * 1024);
    assert_int_equal(status.inner_pid, 12);
    assert_int_equal(status.user.uid, 4);
    assert_int_equal(status.user.group_count, 3);
    assert_memory_equal(status.user.groups, ((gid_t[]){8, 20, 30}), 3 * sizeof(gid_t));
}

TEST(a_zombie_has_no_counters)
{
    struct proc_status status;
    assert_ok(proc_parse_status("Name:\ta\nUid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\n", &status));
    assert_false(status.has_memory);
}

TEST(a_status_of_several_pages_is_read_to_its_end)
{
    gid_t groups[2000], former[NGROUPS_MAX];
    int former_count = getgroups(LH_COUNT(former), former);
    for (gid_t i = 0; i < LH_COUNT(groups); i++)
        groups[i] = 10000 + i;
    if (setgroups(LH_COUNT(groups), groups))
        skip();
    struct proc_status status;
    assert_ok(proc_read_status(getpid(), &status));
    assert_int_equal(setgroups((size_t)former_count, former), 0);
    assert_true(status.has_memory && status.inner_pid == getpid());
}

TEST(this_kernels_files_are_understood)
{
    struct proc_stat stat;
    struct proc_status status;
    assert_ok(proc_read_stat(getpid(), &stat));
    assert_ok(proc_read_status(getpid(), &status));
    assert_string_equal(stat.command, "procfs_test");
    assert_int_equal(status.inner_pid, getpid());
    assert_in_range(status.private_bytes, 1, status.virtual_bytes);
    assert_fails(proc_read_stat(-1, &stat), LH_NOT_FOUND, "/proc/-1/stat");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_cannot_forge_the_fields_after_it),
        cmocka_unit_test(a_process_outlives_its_first_thread),
        cmocka_unit_test(kernel_threads_and_forks_are_told_by_their_flags),
        cmocka_unit_test(a_short_file_is_malformed),
        cmocka_unit_test(private_bytes_include_swap),
        cmocka_unit_test(a_zombie_has_no_counters),
        cmocka_unit_test(a_status_of_several_pages_is_read_to_its_end),
        cmocka_unit_test(this_kernels_files_are_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
