// Cgroups of both versions, as folders that the tests fill; and who is called an OOM kill.
#include <sys/socket.h>
#include <unistd.h>

#include "agent/collect/counters/oom.h"
#include "base/file.h"
#include "tests/support/check.h"

static struct skips skips;
static struct cgroups cgroups;

static void mount_tree(bool is_v1)
{
    cgroups = (struct cgroups){.mount = {is_v1, test_folder(), "/", NULL}, .skips = &skips};
    assert_ok(lh_folder_make(test_text("%s/pod/app", cgroups.mount.folder)));
}

static void put(const char *path, const char *text)
{
    assert_ok(lh_file_replace(test_text("%s/%s", cgroups.mount.folder, path),
                              lh_bytes_of_text(text), 0600));
}

static struct cgroup *get_app(void)
{
    return cgroups_get(&cgroups, test_text("%s/pod/app", cgroups.mount.folder));
}

static void finish(struct cgroup *cgroup)
{
    cgroup_release(cgroup);
    assert_int_equal(cgroups.by_folder.count, 0);
    cgroups_deinit(&cgroups);
}

static int64_t read_afresh(struct cgroup *cgroup, enum lh_counter counter)
{
    struct lh_sample sample = {0};
    cgroups.turn++;
    cgroup_read(cgroup, &sample);
    return lh_sample_get(&sample, counter);
}

TEST(a_process_is_found_under_the_mount_that_has_the_memory_controller)
{
    const char *v2 = "9 1 0:4 / /cg/unified rw - cgroup2 cgroup2 rw\n";
    const char *v1 = "7 1 0:2 / /cg/cpu rw - cgroup cgroup rw,cpu,no_memory\n"
                     "8 1 0:3 /box /cg/my\\040memory rw shared:1 - cgroup cgroup rw,memory\n";
    struct lh_arena *arena = test_arena();
    struct cgroup_mount mount = cgroup_mount_parse(arena, test_text("%s%s", v2, v1));
    assert_string_equal(cgroup_folder_parse(arena, &mount, "0::/x\n4:blkio,memory:/box/a:b\n"),
                        "/cg/my memory/a:b");
    assert_null(cgroup_folder_parse(arena, &mount, "4:memory:/boxer\n"));
    mount = cgroup_mount_parse(arena, v2);
    assert_string_equal(cgroup_folder_parse(arena, &mount, "1:cpu:/y\n0::/\n"), "/cg/unified");
    assert_null(cgroup_folder_parse(arena, &mount, "0::/../outside\n"));
    assert_null(cgroup_mount_parse(arena, "1 0 0:1 / / rw - ext4 /dev/a rw\n").folder);
}

TEST(other_pods_are_found_from_a_cgroup_namespace_through_the_nodes_mount)
{
    mount_tree(false);
    const char *node = cgroups.mount.folder;
    struct lh_arena *arena = test_arena();
    assert_ok(lh_folder_make(test_text("%s/ours/agent/inner", node)));
    put("pod/app/cgroup.procs", test_text("%d0\n", getpid()));
    put("ours/agent/inner/cgroup.procs", test_text("0\n%d\n", getpid()));
    struct cgroup_mount mount =
        cgroup_mount_parse(arena, test_text("8 1 0:4 / /sys/fs/cgroup ro - cgroup2 none rw\n"
                                            "9 1 0:4 /../.. %s ro - cgroup2 none rw\n"
                                            "10 1 0:4 /../../../x /x ro - cgroup2 none rw\n",
                                            node));
    cgroup_mount_locate(arena, &mount, "0::/\n");
    assert_null(mount.home);
    cgroup_mount_locate(arena, &mount, "0::/inner\n");
    static const char *const cases[][2] = {{"/", "/ours/agent"},
                                           {"/..b", "/ours/agent/..b"},
                                           {"/../sidecar", "/ours/sidecar"},
                                           {"/../../pod/app", "/pod/app"},
                                           {"/../..", ""}};
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_string_equal(cgroup_folder_parse(arena, &mount, test_text("0::%s\n", cases[i][0])),
                            test_text("%s%s", node, cases[i][1]));
    assert_null(cgroup_folder_parse(arena, &mount, "0::/../../../outside\n"));
}

TEST(the_v2_ancestor_with_the_least_room_counts_and_its_cache_does_not)
{
    mount_tree(false);
    put("pod/memory.max", "1000\n");
    put("pod/memory.current", "900\n");
    put("pod/memory.stat", "anon 1\ninactive_file 30\nactive_file 20\n");
    struct cgroup *app = get_app();
    assert_int_equal(read_afresh(app, LH_COUNTER_CGROUP_USED), 850);
    put("pod/app/memory.max", "500\n");
    put("pod/app/memory.current", "100\n");
    assert_int_equal(read_afresh(app, LH_COUNTER_CGROUP_LIMIT), 1000);
    put("pod/app/memory.current", "400\n");
    assert_int_equal(read_afresh(app, LH_COUNTER_CGROUP_LIMIT), 500);
    put("pod/memory.max", "max\n");
    put("pod/app/memory.max", "max\n");
    assert_int_equal(read_afresh(app, LH_COUNTER_CGROUP_LIMIT), -1);
    assert_int_equal(read_afresh(app, LH_COUNTER_CGROUP_USED), 400);
    finish(app);
}

TEST(the_huge_limit_of_v1_is_none)
{
    mount_tree(true);
    put("pod/app/memory.limit_in_bytes", "9223372036854771712\n");
    put("pod/app/memory.usage_in_bytes", "900\n");
    put("pod/app/memory.stat", "active_file 1\ntotal_active_file 100\n");
    struct cgroup *app = get_app();
    assert_int_equal(read_afresh(app, LH_COUNTER_CGROUP_LIMIT), -1);
    assert_int_equal(read_afresh(app, LH_COUNTER_CGROUP_USED), 800);
    finish(app);
}

static enum oom_verdict ask(struct oom_watch *oom, struct cgroup *cgroup, pid_t pid,
                            enum oom_answer was_sigkill)
{
    return oom_claim(oom, &(struct oom_suspect){pid, "shop", 0, cgroup, was_sigkill},
                     &(int64_t){0});
}

static void check_counts(bool is_v1, const char *events)
{
    mount_tree(is_v1);
    put(events, "oom_kill_disable 0\noom_kill 5\n");
    struct cgroup *app = get_app();
    struct oom_watch oom = {.cgroups = &cgroups, .log_fd = -1, .known_kills = -1};
    assert_int_equal(ask(&oom, app, 1, OOM_YES), NOT_OOM);
    put(events, "oom_kill_disable 0\noom_kill 6\n");
    assert_int_equal(ask(&oom, app, 2, OOM_NO), NOT_OOM);
    assert_int_equal(ask(&oom, app, 3, OOM_YES), SURELY_OOM);
    assert_int_equal(ask(&oom, app, 4, OOM_YES), NOT_OOM);
    put(events, "oom_kill 8\n");
    assert_int_equal(ask(&oom, app, 5, OOM_UNKNOWN), PROBABLY_OOM);
    oom_forget(&oom);
    assert_int_equal(ask(&oom, app, 6, OOM_YES), NOT_OOM);
    finish(app);
}

TEST(a_counted_kill_goes_to_one_process_and_is_forgotten_if_none_claims_it)
{
    check_counts(true, "pod/app/memory.oom_control");
    check_counts(false, "pod/app/memory.events");
    check_counts(false, "pod/memory.events");
}

TEST(the_count_of_the_node_stands_in_only_for_a_cgroup_that_is_gone)
{
    struct oom_evidence evidence = {.was_sigkill = OOM_YES, .node_had_kill = OOM_YES};
    assert_int_equal(oom_judge(evidence), PROBABLY_OOM);
    evidence.cgroup_had_kill = OOM_NO;
    assert_int_equal(oom_judge(evidence), NOT_OOM);
}

static char *record_of(int priority, pid_t pid, const char *command)
{
    return test_text("%d,812,99,-;Memory cgroup out of memory: Killed process %d (%s) "
                     "total-vm:900kB, anon-rss:60kB, file-rss:3kB, shmem-rss:1kB, UID:0\n",
                     priority, pid, command);
}

TEST(only_the_kernels_own_word_of_a_kill_is_taken)
{
    struct oom_victim victim;
    assert_true(oom_parse_record(record_of(3, 42, "a (b) c"), &victim));
    assert_int_equal(victim.pid, 42);
    assert_string_equal(victim.command, "a (b) c");
    assert_int_equal(victim.resident_bytes, 64 * LH_KIB);
    assert_false(oom_parse_record(record_of(11, 42, "shop"), &victim));
    assert_false(oom_parse_record("3,1,1,-;Killed process 42 (shop)", &victim));
}

TEST(the_log_clears_a_process_that_the_count_would_blame)
{
    mount_tree(false);
    put("pod/app/memory.events", "oom_kill 0\n");
    struct cgroup *app = get_app();
    int log[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, log), 0);
    struct oom_watch oom = {.cgroups = &cgroups, .log_fd = log[0], .shares_pids = true};
    put("pod/app/memory.events", "oom_kill 3\n");
    assert_ok(lh_write_all(log[1], lh_bytes_of_text(record_of(3, 42, "shop"))));
    assert_int_equal(ask(&oom, app, 41, OOM_YES), NOT_OOM);
    assert_int_equal(ask(&oom, NULL, 42, OOM_UNKNOWN), SURELY_OOM);
    oom.shares_pids = false;
    assert_ok(lh_write_all(log[1], lh_bytes_of_text(record_of(3, 7, "other"))));
    assert_int_equal(ask(&oom, app, 7, OOM_YES), NOT_OOM);
    assert_ok(lh_write_all(log[1], lh_bytes_of_text(record_of(3, 9000, "shop"))));
    assert_int_equal(ask(&oom, app, 8, OOM_YES), SURELY_OOM);
    close(log[1]);
    oom_watch_deinit(&oom);
    finish(app);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_found_under_the_mount_that_has_the_memory_controller),
        cmocka_unit_test(other_pods_are_found_from_a_cgroup_namespace_through_the_nodes_mount),
        cmocka_unit_test(the_v2_ancestor_with_the_least_room_counts_and_its_cache_does_not),
        cmocka_unit_test(the_huge_limit_of_v1_is_none),
        cmocka_unit_test(a_counted_kill_goes_to_one_process_and_is_forgotten_if_none_claims_it),
        cmocka_unit_test(the_count_of_the_node_stands_in_only_for_a_cgroup_that_is_gone),
        cmocka_unit_test(only_the_kernels_own_word_of_a_kill_is_taken),
        cmocka_unit_test(the_log_clears_a_process_that_the_count_would_blame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
