#include "server/formats/read/heap_profile.h"
#include "tests/server/formats/profile_checks.h"

#define FLEET LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0}
#define assert_refused(text, code, words)                                                          \
    assert_fails(read_and_drop(lh_bytes_of_text(text)), code, words)

/// A program at `base`, linked by lld, with a library and generated code.
static char *jemalloc_at(uint64_t base)
{
    return test_text(
        "<jemalloc>: a message\n"
        "heap_v2/1024\n"
        "  t*: 1: 1 [0: 0]\n"
        "  t0: 1: 1 [0: 0] io worker\n"
        "@ 0x7f0000001011 0x%" PRIx64 " 0x%" PRIx64 "\n"
        "  t*: 10: 10240 [99: 99999]\n"
        "  t0: 10: 10240 [99: 99999]\n"
        "@ 0x7f0000001011\n"
        "  t*: 0: 0 [5: 500]\n"
        "\nMAPPED_LIBRARIES:\n"
        "%" PRIx64 "-%" PRIx64 " r--p 00000000 fe:00 77    /opt/my shop\n"
        "%" PRIx64 "-%" PRIx64 " r-xp 00001000 fe:00 77    /opt/my shop\n"
        "%" PRIx64 "-%" PRIx64 " rwxp 00000000 00:00 0\n"
        "7f0000000000-7f0000002000 r-xp 00000000 fe:00 78 /lib/libjemalloc.so.2 (deleted)\n",
        base + 0x2235, base + 0x9001, base, base + 0x2000, base + 0x2000, base + 0x3000,
        base + 0x9000, base + 0xa000);
}

TEST(jemalloc_stacks_are_unsampled_and_told_as_module_and_offset)
{
    FLEET;
    assert_ok(read_text(jemalloc_at(0x550000000000), (struct hints){0}, &fleet, NULL));
    // 10,240 / (1 - 1/e)
    assert_string_equal(frames_of(&fleet, 16199), "libjemalloc.so.2+1010 my shop+2234 +0");
    assert_int_equal(only_snapshot(&fleet)->row_count, 1);
    assert_int_equal(only_snapshot(&fleet)->sample_bytes, 1024);
    assert_int_equal(row_of(&fleet, 16199)->live_count, 16);
    assert_int_equal(row_of(&fleet, 16199)->samples, 10);
    assert_string_equal(fleet.processes.items->service, "my shop");
}

TEST(runs_at_other_addresses_have_the_same_stacks)
{
    FLEET;
    LH_AUTO(lh_fleet_deinit) struct lh_fleet other = {0};
    assert_ok(read_text(jemalloc_at(0x550000000000), (struct hints){0}, &fleet, NULL));
    assert_ok(read_text(jemalloc_at(0x5612345f6000), (struct hints){0}, &other, NULL));
    assert_int_equal(row_of(&fleet, 16199)->stack, row_of(&other, 16199)->stack);
}

TEST(file_names_give_the_pid_and_the_exit)
{
    static const char jemalloc[] = "heap_v2/1\n@ 0x1\n t*: 1: 8 [0: 0]\n";
    static const char gperftools[] = "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x1\n";
    static const struct {
        const char *text, *path;
        int64_t pid;
        bool final;
    } cases[] = {
        {jemalloc, "a.1/jeprof.4211.12.i12.heap", 4211, false},
        {jemalloc, "my.app.4211.3.m0.heap.gz", 4211, false},
        {jemalloc, "jeprof.4211.13.f.heap", 4211, true},
        {jemalloc, "copy.of.f.heap", 0, false},
        {jemalloc, "2026.10.31.heap", 0, false},
        {gperftools, "shop_977.0003.heap", 977, false},
        {gperftools, "shop.0003.heap", 0, false},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        FLEET;
        assert_ok(read_text(cases[i].text, (struct hints){.path = cases[i].path}, &fleet, NULL));
        assert_int_equal(only_snapshot(&fleet)->final, cases[i].final);
        assert_int_equal(fleet.processes.items->pid, cases[i].pid);
    }
}

TEST(dumps_without_times_keep_the_order_of_their_numbers)
{
    FLEET;
    LH_AUTO(timeline_deinit) struct timeline timeline = {.every_ms = 60000};
    static const int as_a_shell_sorts[] = {0, 1, 10, 2};
    for (size_t i = 0; i < LH_COUNT(as_a_shell_sorts); i++) {
        int number = as_a_shell_sorts[i];
        struct hints hints = {.path = test_text("jeprof.7.%d.i%d.heap", number, number),
                              .timeline = &timeline};
        assert_ok(read_text(test_text("heap_v2/1\n@ 0x1\n t*: 1: %d [0: 0]\n", 100 + number), hints,
                            &fleet, NULL));
    }
    timeline_finish(&timeline, &fleet);
    const struct lh_snapshot *snapshots = fleet.processes.items->snapshots.items;
    assert_int_equal(snapshots[2].rows->live_bytes, 102);
    assert_int_equal(snapshots[3].rows->live_bytes, 110);
    assert_int_equal(snapshots[3].age_ms, 180000);
}

TEST(a_service_that_is_given_wins_over_the_programs_name)
{
    FLEET;
    assert_ok(
        read_text(jemalloc_at(0x550000000000), (struct hints){.service = "till"}, &fleet, NULL));
    assert_string_equal(fleet.processes.items->service, "till");
}

TEST(a_symbolized_profile_brings_its_names)
{
    FLEET;
    const char *warnings;
    assert_ok(read_text("--- symbol\nbinary=/opt/shop\n"
                        "0x0000000000401000 prof_backtrace\n"
                        "0x0000000000402000 main--Cursor::operator--(int)--step\n"
                        "0x0000000000403000 ??\n"
                        "---\n--- heap\n"
                        "heap_v2/1\n@ 0x401000 0x402001 0x403001\n t*: 2: 64 [0: 0]\n",
                        (struct hints){0}, &fleet, &warnings));
    assert_string_equal(frames_of(&fleet, 64),
                        "prof_backtrace:0 step:0* Cursor::operator--(int):0* main:0 +403000");
    assert_string_equal(fleet.processes.items->service, "shop");
    assert_contains(warnings, "no memory map");
}

TEST(the_header_says_how_to_unsample)
{
    static const struct {
        const char *sort;
        int64_t bytes, sample_bytes;
    } cases[] = {{"heapprofile", 10240, 1},
                 {"heap_v2/1024", 16199, 1024},
                 {"heapz_v2/1024", 16199, 1024},
                 {"heap/2048", 16199, 1024},
                 {"heap/2", 10240, 1}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        FLEET;
        assert_ok(read_text(test_text("heap profile:  10: 10240 [  10: 10240] @ %s\n"
                                      "   4:  4096 [ 4: 4096] @ 0x11 0x21\n"
                                      "   0:     0 [ 4: 4096] @ 0x31\n"
                                      "6: 6144 [6: 6144] @ 0x11 0x21\n",
                                      cases[i].sort),
                            (struct hints){0}, &fleet, NULL));
        assert_string_equal(frames_of(&fleet, cases[i].bytes), "+10 +20");
        assert_int_equal(row_of(&fleet, cases[i].bytes)->samples, 10);
        assert_int_equal(only_snapshot(&fleet)->sample_bytes, cases[i].sample_bytes);
    }
}

TEST(go_names_its_frames_in_comments)
{
    FLEET;
    const char *warnings;
    assert_ok(read_text("heap profile: 3: 96 [3: 96] @ heap/2\n"
                        "1: 32 [1: 32] @ 0x41 0x51 0x61\n"
                        "#\t0x50\tmain.(*T).add+0x7d\t\tC:/my src/t.go:5\n"
                        "#\t0x50\tmain.main+0x24\t./main.go:6\n\n"
                        "2: 64 [2: 64] @ 0x71\n"
                        "#   0x70   main.init.0+0x1   ./main.go:9\n\n"
                        "# runtime.MemStats\n# Alloc = 96\n",
                        (struct hints){0}, &fleet, &warnings));
    assert_string_equal(frames_of(&fleet, 32), "main.(*T).add:5 main.main:6");
    assert_string_equal(stack_of(&fleet, 32)->frames->file, "C:/my src/t.go");
    assert_int_equal(stack_of(&fleet, 32)->frames->offset, 0x7d);
    assert_string_equal(frames_of(&fleet, 64), "main.init.0:9");
    assert_string_equal(warnings, "");
}

static struct lh_error *name_all_alike(LH_UNUSED struct binaries *binaries,
                                       LH_UNUSED struct reading *reading, int64_t profile_unix_ms,
                                       const struct mapped_file *file)
{
    static struct lh_frame frame;
    frame.function = test_text("%s@%" PRIx64 "/%s/%" PRId64, file->path, file->calls.items->address,
                               file->build_id, profile_unix_ms);
    assert_int_equal(file->calls.count, 1);
    file->calls.items->frames->frames = &frame;
    return NULL;
}

TEST(the_caller_is_asked_for_names_once_for_each_live_address)
{
    FLEET;
    struct binaries binaries = {name_all_alike};
    assert_ok(read_text("heap profile: 2: 16 [2: 16] @ heapprofile\n"
                        "2: 16 [2: 16] @ 0x401235 0x401235\n"
                        "0: 0 [2: 16] @ 0x401300\n"
                        "--- Memory map: ---\n"
                        "  build=/opt/app\n"
                        "  00401000-00402000: $build/server (@1000) 5f3a\n",
                        (struct hints){.binaries = &binaries, .changed_unix_ms = 5000}, &fleet,
                        NULL));
    assert_string_equal(stack_of(&fleet, 16)->frames[1].function,
                        "/opt/app/server@401234/5f3a/5000");
}

TEST(a_deep_stack_is_cut)
{
    FLEET;
    const char *text = "heap_v2/1\n@";
    for (int i = 0; i <= PROFILE_MAX_DEPTH; i++)
        text = test_text("%s 0x9", text);
    assert_ok(
        read_text(test_text("%s\n t*: 1: 8 [0: 0]\n", text), (struct hints){0}, &fleet, NULL));
    assert_int_equal(stack_of(&fleet, 8)->depth, PROFILE_MAX_DEPTH);
    assert_true(stack_of(&fleet, 8)->truncated);
}

TEST(missing_records_are_noticed)
{
    FLEET;
    const char *warnings;
    assert_ok(read_text("heap profile: 2: 24 [2: 24] @ heapprofile\n1: 8 [1: 8] @\n",
                        (struct hints){0}, &fleet, &warnings));
    assert_contains(warnings, "8 of the 24 bytes");
    assert_ok(read_text("heap_v2/1\n@\n t*: 1: 8 [0: 0]\n", (struct hints){0}, &fleet, &warnings));
    assert_contains(warnings, "may be cut short");
}

TEST(what_is_no_heap_profile_is_refused_by_line)
{
#define HEADER "heap profile: 1: 8 [1: 8] @ "
    assert_refused(HEADER "growthz\n", LH_UNSUPPORTED, "line 1: this is a growth profile");
    assert_refused(HEADER "fragmentationz\n", LH_UNSUPPORTED, "how it was sampled");
    assert_refused(HEADER "heap/x\n", LH_MALFORMED, "sampling period");
    assert_refused(HEADER "heapprofile\n-1: -8 [0: 0] @ 0x1\n", LH_UNSUPPORTED, "difference");
    assert_refused(HEADER "heapprofile\n1: 8 [1: 8] @ 0x1\n1: 8 [1", LH_MALFORMED,
                   "line 3: expected");
    assert_refused(HEADER "heapprofile\n1: 8 [1: 8] @ 0xg\n", LH_MALFORMED,
                   "line 2: expected addr");
    assert_refused(HEADER "heapprofile\n1: 9999999999999999 [1: 8] @\n", LH_LIMIT, "line 2");
    assert_refused(HEADER "heapprofile\nMAPPED_LIBRARIES:\nwhat\n", LH_MALFORMED, "line 3");
    assert_refused("goroutine profile: total 4\n", LH_UNSUPPORTED, "not of memory");
    assert_refused("heap_v2/1\n@ 0x1\n", LH_MALFORMED, "cut short");
    assert_refused("heap_v2/1\n@ 0x1\n@ 0x2\n", LH_MALFORMED, "line 3: expected the stack's");
    assert_refused("heap_v2/1\n@ 0x1\n t*: 1: 8 [0: 0]\nheap_v2/1\n", LH_MALFORMED, "line 4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jemalloc_stacks_are_unsampled_and_told_as_module_and_offset),
        cmocka_unit_test(runs_at_other_addresses_have_the_same_stacks),
        cmocka_unit_test(file_names_give_the_pid_and_the_exit),
        cmocka_unit_test(dumps_without_times_keep_the_order_of_their_numbers),
        cmocka_unit_test(a_service_that_is_given_wins_over_the_programs_name),
        cmocka_unit_test(a_symbolized_profile_brings_its_names),
        cmocka_unit_test(the_header_says_how_to_unsample),
        cmocka_unit_test(go_names_its_frames_in_comments),
        cmocka_unit_test(the_caller_is_asked_for_names_once_for_each_live_address),
        cmocka_unit_test(a_deep_stack_is_cut),
        cmocka_unit_test(missing_records_are_noticed),
        cmocka_unit_test(what_is_no_heap_profile_is_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
