// Scans of real processes, whose heaps are known.
#include <signal.h>
#include <stdlib.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inspection.h"
#include "tests/agent/heap/holding_subject.h"
#include "tests/support/child.h"

#define ROOT(kind) LH__HEAP_ROOT__KIND__##kind

static const char *const other_allocators[] = {"libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                               "libmimalloc.so.2"};

static const struct {
    enum plant plant;
    Lh__HeapRoot__Kind root;
} held_plants[] = {
    {HELD_BY_GLOBAL, ROOT(GLOBAL)},           {HELD_BY_INTERIOR, ROOT(GLOBAL)},
    {HELD_BY_TAGGED, ROOT(GLOBAL)},           {HELD_BY_SLACK, ROOT(GLOBAL)},
    {HELD_BY_LARGE_BLOCK, ROOT(GLOBAL)},      {HELD_BY_FIBER, ROOT(GLOBAL)},
    {HELD_IN_MANY_HEAPS, ROOT(GLOBAL)},       {HELD_BY_TLS, ROOT(THREAD_LOCAL)},
    {HELD_BY_OTHERS_TLS, ROOT(THREAD_LOCAL)}, {HELD_BY_STACK, ROOT(STACK)},
    {HELD_BY_OTHERS_STACK, ROOT(STACK)},      {HELD_BY_REGISTER, ROOT(STACK)},
    {HELD_BY_RESULT, ROOT(FINISHED_THREAD)},  {HELD_BY_EPOLL, ROOT(KERNEL)},
    {HELD_BY_MAPPING, ROOT(MAPPING)},         {HELD_BY_RAW_MAPPING, ROOT(UNKNOWN)},
    {HELD_BY_SHARED_MAPPING, ROOT(UNKNOWN)},
};

static const enum plant lost_plants[] = {
    LOST_PLAINLY,  LOST_BY_THREAD,   LOST_BY_FINISHED_THREAD, LOST_WITH_FREED_PARENT,
    LOST_IN_CYCLE, LOST_OWNER,       LOST_WITH_OWNER,         LOST_ALIGNED,
    LOST_LARGE,    LOST_UNDER_STREAM};

/// With no `mean`, it has no probe.
static struct child start(const char *const *arguments, const char *mean, const char *allocator)
{
    const char *preload =
        test_text("LD_PRELOAD=%s %s", mean ? test_built("lib/libleakhound.so") : "",
                  allocator ? allocator : "");
    const char *rate = test_text("LEAKHOUND_SAMPLE_BYTES=%s", mean ? mean : "0");
    struct child child = child_start(
        WORDS(test_built("tests/holding_subject"), arguments[0], arguments[1]),
        (struct child_options){.environment = WORDS(preload, rate, "LEAKHOUND_AGENT=/no/agent")});
    wait_until(*child_output(&child));
    assert_string_equal(child_errors(&child), "");
    return child;
}

static struct lh_error *try_scan(const struct child *child, Lh__Inspection **inspection)
{
    struct proc_stat stat;
    assert_ok(proc_read_stat(child->pid, &stat));
    struct inspection_order order = {.pid = child->pid,
                                     .start_ticks = stat.start_ticks,
                                     .max_pause_ms = LH_MINUTE_MS,
                                     .most_stacks = 1000};
    return inspection_run(test_arena(), &order, inspection);
}

static Lh__HeapScan *scan_running(const struct child *child)
{
    Lh__Inspection *inspection = NULL;
    assert_ok(try_scan(child, &inspection));
    return inspection->scan;
}

static Lh__HeapScan *scan_of(const char *const *arguments, const char *mean, const char *allocator)
{
    struct child child = start(arguments, mean, allocator);
    Lh__HeapScan *scan = scan_running(&child);
    child_stop(&child, SIGKILL);
    return scan;
}

static const Lh__Holdings__Group *group_of(const Lh__HeapScan *scan, enum plant plant)
{
    for (size_t i = 0; i < scan->holdings->n_groups; i++) {
        const Lh__Holdings__Group *group = scan->holdings->groups[i];
        if (llabs((long long)(group->live_bytes / group->live_count) - plant) <
            8 + plant / 10000 * 100)
            return group;
    }
    fail_msg("no stack has blocks of %d bytes", plant);
    abort();
}

static void assert_none_held_is_lost(const Lh__HeapScan *scan)
{
    for (size_t i = 0; i < LH_COUNT(held_plants); i++)
        if (group_of(scan, held_plants[i].plant)->lost_bytes)
            fail_msg("%s: plant %d is called lost", scan->allocator, held_plants[i].plant);
}

static void assert_plants_are_told_apart(const Lh__HeapScan *scan)
{
    assert_false(scan->partial);
    assert_int_equal(scan->mode, LH__MODE__EXACT);
    assert_none_held_is_lost(scan);
    for (size_t i = 0; i < LH_COUNT(held_plants); i++) {
        const Lh__Holdings__Group *group = group_of(scan, held_plants[i].plant);
        Lh__HeapRoot__Kind root = scan->roots[group->held_by[0]->first_root]->kind;
        if (root != held_plants[i].root)
            fail_msg("%s: plant %d is held by a root of kind %d", scan->allocator,
                     held_plants[i].plant, root);
    }
    for (size_t i = 0; i < LH_COUNT(lost_plants); i++) {
        const Lh__Holdings__Group *group = group_of(scan, lost_plants[i]);
        if (group->lost_count != PLANT_BLOCKS)
            fail_msg("%s: %d of plant %d are lost", scan->allocator, (int)group->lost_count,
                     lost_plants[i]);
        assert_int_equal(group->lost_bytes, PLANT_BLOCKS * lost_plants[i]);
        assert_int_equal(group->cycle_bytes != 0, lost_plants[i] == LOST_IN_CYCLE);
    }
}

TEST(each_kind_of_root_holds_and_the_rest_is_lost)
{
    const Lh__HeapScan *scan = scan_of(WORDS("plants"), "1", NULL);
    assert_string_equal(scan->allocator, "glibc");
    assert_plants_are_told_apart(scan);
    assert_int_equal(scan->n_notes, 0);
    assert_int_equal(scan->holdings->lost_count, LH_COUNT(lost_plants) * PLANT_BLOCKS);

    const Lh__Holdings__Group *owned = group_of(scan, LOST_WITH_OWNER);
    assert_int_equal(owned->direct_bytes, 0);
    assert_int_equal(owned->owner->group, group_of(scan, LOST_OWNER)->group);
    const Lh__Holdings__Span *list = group_of(scan, HELD_BY_GLOBAL)->held_by[0];
    assert_int_equal(list->n_path, 1);
    assert_int_equal(list->path[0]->count, LIST_BLOCKS);
    const Lh__Holdings__Span *mapped = group_of(scan, HELD_BY_MAPPING)->held_by[0];
    assert_true(scan->roots[mapped->first_root]->has_stack);
}

TEST(exact_mode_gives_the_same_on_other_allocators)
{
    for (size_t i = 0; i < LH_COUNT(other_allocators); i++) {
        const Lh__HeapScan *scan = scan_of(WORDS("plants"), "1", other_allocators[i]);
        assert_memory_equal(scan->allocator, other_allocators[i],
                            strcspn(other_allocators[i], "."));
        assert_plants_are_told_apart(scan);
    }
}

TEST(the_arenas_give_every_block_whether_sampled_or_not)
{
    const Lh__HeapScan *exact = scan_of(WORDS("plants"), "1", NULL);
    const Lh__HeapScan *sampled = scan_of(WORDS("plants"), "64K", NULL);
    const Lh__HeapScan *bare = scan_of(WORDS("plants"), NULL, NULL);
    assert_int_equal(sampled->mode, LH__MODE__SAMPLED);
    assert_int_equal(bare->mode, LH__MODE__OFF);
    assert_int_equal(bare->holdings->n_groups, 0);
    assert_contains(bare->notes[0], "No block has a stack");
    for (int i = 0; i < 2; i++) {
        const Lh__HeapScan *scan = i ? bare : sampled;
        assert_false(scan->partial);
        // With no exact size, a stale pointer to a chunk's head is one into the block before it.
        assert_in_range(scan->holdings->lost_count, exact->holdings->lost_count - 2,
                        exact->holdings->lost_count);
        assert_in_range(scan->holdings->live_count, exact->holdings->live_count - 4,
                        exact->holdings->live_count + 4);
    }
    const Lh__Holdings__Group *list = group_of(sampled, HELD_BY_GLOBAL);
    assert_int_equal(list->lost_bytes, 0);
    assert_in_range(list->live_count, LIST_BLOCKS * 2 / 3, LIST_BLOCKS * 4 / 3);
    const Lh__Holdings__Group *large = group_of(sampled, LOST_LARGE);
    assert_int_equal(large->lost_bytes, large->live_bytes);
}

TEST(another_allocator_needs_exact_mode_and_says_so)
{
    for (int has_probe = 0; has_probe < 2; has_probe++) {
        struct child child = start(WORDS("plants"), has_probe ? "512K" : NULL, "libjemalloc.so.2");
        assert_fails(try_scan(&child, &(Lh__Inspection *){NULL}), LH_UNSUPPORTED,
                     "leakhound exec --exact");
        child_stop(&child, SIGKILL);
    }
}

TEST(a_corrupted_heap_gives_a_partial_result_that_loses_nothing_held)
{
    const Lh__HeapScan *scan = scan_of(WORDS("corrupt"), "1", NULL);
    assert_true(scan->partial);
    assert_contains(scan->notes[0], "could not be walked");
    assert_none_held_is_lost(scan);
    assert_int_equal(group_of(scan, HELD_BY_GLOBAL)->live_count, LIST_BLOCKS);
    assert_int_equal(group_of(scan, LOST_BY_THREAD)->lost_count, PLANT_BLOCKS);

    scan = scan_of(WORDS("corrupt"), "64K", NULL);
    assert_true(scan->partial);
    assert_int_equal(group_of(scan, HELD_BY_GLOBAL)->lost_bytes, 0);
}

TEST(a_block_in_the_middle_of_a_resize_still_holds)
{
    for (size_t i = 0; i <= LH_COUNT(other_allocators); i++) {
        struct child child = start(WORDS("resizing"), "1", i ? other_allocators[i - 1] : NULL);
        for (int round = 0; round < test_rounds(8, 200); round++)
            assert_int_equal(group_of(scan_running(&child), HELD_BY_RESIZED)->lost_bytes, 0);
        child_stop(&child, SIGKILL);
    }
}

TEST(what_a_thread_had_freed_before_a_fork_is_not_lost_in_the_child)
{
    struct child parent = start(WORDS("forked"), "1", NULL);
    struct child child = {.pid = (pid_t)strtol(child_output(&parent), NULL, 10)};
    const Lh__HeapScan *scan = scan_running(&child);
    assert_in_range(scan->holdings->lost_count, 0, 1); // the cache itself
    assert_int_equal(scan->n_notes, 1);
    assert_contains(scan->notes[0], "forked from a process with other threads");
    assert_int_equal(scan_running(&parent)->n_notes, 0);
    child_stop(&parent, SIGKILL);
}

TEST(frames_below_a_fiber_or_a_handler_in_a_local_array_still_hold)
{
    assert_int_equal(group_of(scan_of(WORDS("fiber"), "1", NULL), HELD_BY_STACK)->lost_count, 0);
    assert_int_equal(group_of(scan_of(WORDS("handler"), "1", NULL), HELD_BY_STACK)->lost_count, 0);
}

TEST(keys_of_jemallocs_address_cache_hold_nothing)
{
    const Lh__HeapScan *scan = scan_of(WORDS("vast"), "1", "libjemalloc.so.2");
    assert_int_equal(group_of(scan, LOST_VAST)->lost_count, 1);
}

TEST(lost_bytes_are_those_that_leak_sanitizer_finds)
{
    for (int seed = 1; seed <= test_rounds(4, 40); seed++) {
        const char *word = test_text("%d", seed);
        struct child judge =
            child_run(WORDS(test_built("tests/holding_subject_lsan"), "random", word),
                      (struct child_options){0});
        const char *summary = strstr(child_errors(&judge), "SUMMARY: LeakSanitizer: ");
        assert_non_null(summary);
        char *rest;
        uint64_t bytes = strtoull(summary + strlen("SUMMARY: LeakSanitizer: "), &rest, 10);
        uint64_t count = strtoull(rest + strlen(" byte(s) leaked in "), NULL, 10);
        assert_in_range(count, 100, 2999);

        const char *allocator = seed % 4 ? other_allocators[seed % 4 - 1] : NULL;
        // The heaviest stack is the graph's: tcmalloc loses a block of its own.
        const Lh__Holdings__Group *found =
            scan_of(WORDS("random", word), "1", allocator)->holdings->groups[0];
        assert_int_equal(found->lost_bytes, bytes);
        assert_int_equal(found->lost_count, count);
        assert_int_equal(scan_of(WORDS("random", word), "512K", NULL)->holdings->lost_count, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_root_holds_and_the_rest_is_lost),
        cmocka_unit_test(exact_mode_gives_the_same_on_other_allocators),
        cmocka_unit_test(the_arenas_give_every_block_whether_sampled_or_not),
        cmocka_unit_test(another_allocator_needs_exact_mode_and_says_so),
        cmocka_unit_test(a_corrupted_heap_gives_a_partial_result_that_loses_nothing_held),
        cmocka_unit_test(a_block_in_the_middle_of_a_resize_still_holds),
        cmocka_unit_test(what_a_thread_had_freed_before_a_fork_is_not_lost_in_the_child),
        cmocka_unit_test(frames_below_a_fiber_or_a_handler_in_a_local_array_still_hold),
        cmocka_unit_test(keys_of_jemallocs_address_cache_hold_nothing),
        cmocka_unit_test(lost_bytes_are_those_that_leak_sanitizer_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
