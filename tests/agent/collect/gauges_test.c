// The readers of /proc, on texts of known meaning and on this very process; and their pace.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/collect/counters/descriptors.h"
#include "agent/collect/counters/meter.h"
#include "agent/collect/counters/smaps.h"
#include "tests/support/child.h"

#define KIB ((int64_t)LH_KIB)
#define MIB ((int64_t)LH_MIB)

static void add_region(struct smaps *smaps, const char *range_and_rights, const char *name,
                       int anonymous_kib, const char *flags)
{
    smaps_take_line(smaps, test_text("%s 00000000 00:00 0     %s\n", range_and_rights, name));
    smaps_take_line(smaps, test_text("Anonymous:   %d kB\n", anonymous_kib));
    smaps_take_line(smaps, "AnonHugePages: 2048 kB\n");
    smaps_take_line(smaps, "SwapPss: 64 kB\n");
    smaps_take_line(smaps, test_text("VmFlags: rd wr %s\n", flags));
}

TEST(private_memory_is_split_by_the_layout_of_its_mappings)
{
    struct smaps smaps = {0};
    add_region(&smaps, "400000-500000 rw-p", "/srv/a [heap]", 1, "");
    add_region(&smaps, "600000-700000 rw-p", "[heap]", 2, "");
    smaps_take_line(&smaps, "Swap: 4 kB\n");
    add_region(&smaps, "7f0000000000-7f0007ffe000 rw-p", "", 8, "nr"); // two arenas that adjoin
    add_region(&smaps, "7f0007ffe000-7f0008000000 ---p", "", 0, "nr");
    add_region(&smaps, "7f0008000000-7f0008800000 rw-p", "", 16, ""); // above no guard of its own
    smaps_take_line(&smaps, "LazyFree: 3 kB\n");
    add_region(&smaps, "7f0009000000-7f0009001000 ---p", "", 0, "");
    add_region(&smaps, "7f0009001000-7f0009801000 rw-p", "", 32, "");
    add_region(&smaps, "7f000a000000-7f000a800000 rw-p", "", 64, "nh gu");
    add_region(&smaps, "7f000c000000-7f000c100000 rw-p", "", 128, "nr"); // opened bit by bit
    add_region(&smaps, "7f000c100000-7f004c000000 ---p", "", 0, "nr");
    add_region(&smaps, "7f004c000000-7f004d000000 rw-s", "/dev/shm/a", 256, "");
    add_region(&smaps, "7ffc00000000-7ffc00100000 rw-p", "[stack]", 512, "gd");
    add_region(&smaps, "ffffffffff600000-ffffffffff601000 --xp", "[vsyscall]", 0, "");
    smaps_finish(&smaps);
    assert_int_equal(smaps.file_bytes, KIB);
    assert_int_equal(smaps.brk_bytes, 6 * KIB);
    assert_int_equal(smaps.arena_bytes, 8 * KIB);
    assert_int_equal(smaps.anonymous_bytes, (16 + 128) * KIB);
    assert_int_equal(smaps.stack_bytes, (32 + 64 + 512) * KIB);
    assert_int_equal(smaps.lazy_free_bytes, 3 * KIB);
    assert_int_equal(smaps.stacks, 3);
    assert_int_equal(smaps.stacks_virtual_bytes, 17 * MIB);
    assert_int_equal(smaps.mappings, 12);
}

TEST(descriptors_of_one_kind_make_one_pile)
{
    static const struct {
        const char *link, *protocol, *pile;
        enum lh_counter type;
    } cases[] = {
        {"socket:[12]", "TCPv6", "TCP sockets", LH_COUNTER_OPEN_SOCKETS},
        {"socket:[12]", "", "sockets", LH_COUNTER_OPEN_SOCKETS},
        {"pipe:[9]", "", "pipes", LH_COUNTER_OPEN_PIPES},
        {"anon_inode:[eventfd]", "", "eventfd descriptors", LH_COUNTER_OPEN_EVENTS},
        {"anon_inode:inotify", "", "inotify descriptors", LH_COUNTER_OPEN_EVENTS},
        {"/dev/pts/17", "", "descriptors of /dev/pts/*", LH_COUNTER_OPEN_DEVICES},
        {"/memfd:a/b (deleted)", "", "memfds", LH_COUNTER_OPEN_REGULAR},
        {"/tmp/up.Ab3 (deleted)", "", "deleted files in /tmp", LH_COUNTER_OPEN_REGULAR},
        {"/var/spool/job-17/out", "", "files in /var/spool", LH_COUNTER_OPEN_REGULAR},
        {"/proc/4211/stat", "", "files in /proc", LH_COUNTER_OPEN_REGULAR},
        {"/var/log/apache2/a", "", "files in /var/log/apache2", LH_COUNTER_OPEN_REGULAR},
        {"/a/b/c/d/e/f", "", "files in /a/b/c/d", LH_COUNTER_OPEN_REGULAR},
        {"/", "", "files in /", LH_COUNTER_OPEN_REGULAR},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct descriptor_kind kind = descriptor_kind_of(cases[i].link, cases[i].protocol);
        assert_string_equal(kind.pile, cases[i].pile);
        assert_int_equal(kind.type, cases[i].type);
    }
}

TEST(very_many_descriptors_are_estimated_from_a_share)
{
    enum { EACH = 6000 };
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (limit.rlim_max < 3 * EACH || setrlimit(RLIMIT_NOFILE, &limit)) {
        print_message("the limit on open files is too low\n");
        skip();
    }
    int ends[2], device = open("/dev/null", O_RDONLY), last = 0;
    assert_int_equal(pipe(ends), 0);
    for (int i = 0; i < 2 * EACH; i++)
        assert_true((last = dup(i % 2 ? device : ends[0])) >= 0);
    struct skips skips = {0};
    struct lh_sample sample = {0};
    descriptors_survey(getpid(), descriptors_count(getpid(), &skips), &skips, test_arena(),
                       &sample);
    for (int fd = device; fd <= last; fd++)
        close(fd);
    assert_in_range(lh_sample_get(&sample, LH_COUNTER_OPEN_PIPES), EACH * 0.95, EACH * 1.05);
    assert_in_range(lh_sample_get(&sample, LH_COUNTER_OPEN_DEVICES), EACH * 0.95, EACH * 1.05);
}

TEST(a_node_has_what_its_files_say_and_no_more)
{
    struct lh_sample sample = {0};
    node_parse_meminfo("MemTotal: 100 kB\nBuffers: 5 kB\nSwapCached: 99 kB\nCached: 30 kB\n"
                       "SwapTotal: 9 kB\nSwapFree: 2 kB\nShmem: 10 kB\nSecPageTables: 1 kB\n",
                       &sample);
    node_parse_vmstat("pswpin 3\npswpout_more 9\noom_kill 2\n", 4096, &sample);
    node_parse_pressure("some avg10=0.00 total=7000\nfull avg10=0.00 total=2999\n", &sample);
    node_parse_slabinfo("slabinfo - version: 2.1\n"
                        "small 1 1 8 512 1 : tunables 0 0 0 : slabdata 1 1 0\n"
                        "dentry 9 9 192 42 2 : tunables 0 0 0 : slabdata 40 50 0\n",
                        4096, test_arena(), &sample);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_NODE_CACHE), 25 * KIB);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_NODE_SWAP_USED), 7 * KIB);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_NODE_PAGE_TABLES), -1);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_NODE_SWAPPED_IN), 12 * KIB);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_NODE_SWAPPED_OUT), -1);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_NODE_PRESSURE_FULL), 2);
    assert_string_equal(sample.readings[sample.count - 2].detail, "dentry");
    assert_int_equal(sample.readings[sample.count - 2].value, 400 * KIB);
}

TEST(a_process_that_has_vanished_is_skipped_and_counted)
{
    struct child gone = child_run(WORDS("true"), (struct child_options){0});
    struct meter meter;
    meter_init(&meter, LH_MINUTE_MS);
    struct gauge gauge = {.meter = &meter};
    assert_null(gauge_read(&gauge, (struct gauge_request){.pid = gone.pid}, test_arena()));
    struct lh_sample sample;
    const Lh__CounterReport *node = meter_read_node(&meter, false, test_arena());
    assert_ok(lh_sample_unpack(test_arena(), lh_bytes_of_pb(node->body), &sample));
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_NODE_VANISHED), 1);
    gauge_deinit(&gauge);
    meter_deinit(&meter);
}

static int64_t level_private_bytes(struct gauge *gauge, const struct proc_stat *stat)
{
    struct gauge_request request = {.pid = getpid(), .level_stat = stat, .level_open_files = 7};
    const Lh__CounterReport *report = gauge_read(gauge, request, test_arena());
    struct lh_sample sample;
    assert_ok(lh_sample_unpack(test_arena(), lh_bytes_of_pb(report->body), &sample));
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_OPEN_FILES), 7);
    return lh_sample_get(&sample, LH_COUNTER_PRIVATE);
}

TEST(a_level_process_keeps_its_sizes_only_until_it_touches_a_page)
{
    struct meter meter;
    meter_init(&meter, LH_MINUTE_MS);
    struct gauge gauge = {.meter = &meter};
    struct proc_stat stat;
    assert_ok(proc_read_stat(getpid(), &stat));
    int64_t bytes = level_private_bytes(&gauge, &stat);
    memset(LH_NEW(test_arena(), char, 8 * LH_MIB), 1, 8 * LH_MIB);
    assert_int_equal(level_private_bytes(&gauge, &stat), bytes);
    stat.minor_faults++;
    int64_t grown_bytes = level_private_bytes(&gauge, &stat);
    assert_true(grown_bytes > bytes + 4 * MIB);
    memset(LH_NEW(test_arena(), char, 8 * LH_MIB), 1, 8 * LH_MIB);
    int64_t due_boot_ms = gauge.sizes_due_boot_ms;
    assert_in_range(due_boot_ms - lh_now_boot_ms(), 14 * LH_MINUTE_MS, 15 * LH_MINUTE_MS);
    gauge.pace.samples_growing = 2; // a deep look puts off the next survey, but not the sizes
    meter.growing = 1;
    assert_int_equal(level_private_bytes(&gauge, &stat), grown_bytes);
    assert_int_equal(gauge.sizes_due_boot_ms, due_boot_ms);
    gauge.sizes_due_boot_ms = 0;
    assert_true(level_private_bytes(&gauge, &stat) > grown_bytes + 4 * MIB);
    gauge_deinit(&gauge);
    meter_deinit(&meter);
}

TEST(an_entry_that_cannot_be_read_is_counted_apart)
{
    struct skips skips = {0};
    assert_null(skips_read(&skips, test_arena(), "/proc/self/fd"));
    assert_null(skips_read_if_there(&skips, test_arena(), "/proc/self/no-such-file"));
    assert_int_equal(skips.unreadable, 1);
    assert_int_equal(skips.vanished, 0);
}

static int reports_in(int intervals, struct outline outline, struct outline step)
{
    struct report_pace pace = {0};
    int reports = 0;
    for (int i = 0, last = 0; i < intervals; i++) {
        if (report_pace_is_due(&pace, outline, i - last)) {
            report_pace_note(&pace, outline);
            last = i;
            reports++;
        }
        outline.memory_bytes += step.memory_bytes;
        outline.threads += step.threads;
        outline.open_files += step.open_files;
    }
    return reports;
}

TEST(level_processes_are_reported_rarely_and_small_ones_more_so)
{
    struct outline large = {100 * MIB, 200 * MIB, 1, 3}, small = {MIB, 2 * MIB, 1, 3};
    assert_int_equal(reports_in(100, large, (struct outline){.memory_bytes = MIB}), 100);
    assert_int_equal(reports_in(100, small, (struct outline){.threads = 1}), 100);
    assert_int_equal(reports_in(100, small, (struct outline){.open_files = 4}), 100);
    assert_in_range(reports_in(1500, large, (struct outline){0}), 100, 105);
    assert_in_range(reports_in(1500, small, (struct outline){0}), 25, 31);
}

TEST(only_growth_earns_a_deep_look_and_a_costly_one_is_paid_for_with_rest)
{
    struct depth_pace pace = {0};
    struct outline outline = {100 * MIB, 200 * MIB, 1, 3};
    assert_int_equal(depth_pace_choose(&pace, outline, 0, 0), DEPTH_SURVEY);
    depth_pace_charge(&pace, 100, 0, LH_MINUTE_MS);
    assert_int_equal(depth_pace_choose(&pace, outline, 0, 1), DEPTH_OUTLINE);
    outline.memory_bytes += MIB;
    assert_int_equal(depth_pace_choose(&pace, outline, 0, 2), DEPTH_FULL);
    depth_pace_charge(&pace, 10000, 2, LH_MINUTE_MS);
    for (int i = 0; i <= 10; i++) {
        outline.memory_bytes += MIB;
        assert_int_equal(depth_pace_choose(&pace, outline, 10, 3),
                         i < 10 ? DEPTH_OUTLINE : DEPTH_FULL);
    }
    for (int i = 0; i <= 4; i++)
        assert_int_equal(depth_pace_choose(&pace, outline, 0, 4),
                         i < 4 ? DEPTH_FULL : DEPTH_OUTLINE);
    assert_int_equal(depth_pace_choose(&pace, outline, 0, LH_HOUR_MS), DEPTH_SURVEY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(private_memory_is_split_by_the_layout_of_its_mappings),
        cmocka_unit_test(descriptors_of_one_kind_make_one_pile),
        cmocka_unit_test(very_many_descriptors_are_estimated_from_a_share),
        cmocka_unit_test(a_node_has_what_its_files_say_and_no_more),
        cmocka_unit_test(a_process_that_has_vanished_is_skipped_and_counted),
        cmocka_unit_test(a_level_process_keeps_its_sizes_only_until_it_touches_a_page),
        cmocka_unit_test(an_entry_that_cannot_be_read_is_counted_apart),
        cmocka_unit_test(level_processes_are_reported_rarely_and_small_ones_more_so),
        cmocka_unit_test(only_growth_earns_a_deep_look_and_a_costly_one_is_paid_for_with_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
