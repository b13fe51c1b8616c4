// The commands on UMDH's and SOS's files, with no server.
#include <stdio.h>

#include "tests/support/cli.h"

enum { SNAPSHOTS = 12, LEAKED_BLOCKS = 300, BLOCK_BYTES = 64, LEAK = 0, CACHE = 1, SITES = 3 };

/// A leak, a larger cache that is full halfway, and blocks in use.
static int blocks_at(int site, int snapshot)
{
    if (site == LEAK)
        return 1000 + LEAKED_BLOCKS * snapshot;
    return site == CACHE ? 2000 * LH_MIN(snapshot + 1, SNAPSHOTS / 2) : 500 + snapshot * 377 % 500;
}

static char *write_file(const char *folder, int number, const char *text)
{
    char *path = test_text("%s/%02d.log", folder, number);
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
    return path;
}

/// Each run has its own pid, module bases and ids.
static char *umdh_log(int snapshot, int run)
{
    int base = 0x400000 * run, system_base = 0x70000000 + base;
    char *text =
        test_text("// UMDH: version 10.0: Logtime 2026-03-01 %02d:00 - Machine=A - PID=%d\n"
                  "//  %X 10000 C:\\shop.exe\n//  %X 10000 C:\\Windows\\NTDLL.DLL\n",
                  snapshot, run, base, system_base);
    for (int site = 0; site < SITES; site++) {
        int blocks = blocks_at(site, snapshot);
        text =
            test_text("%s%X bytes in 0x%X allocations (@ 0x40) by: BackTrace%X\n\t%X\n\t%X\n\t%X\n",
                      text, blocks * BLOCK_BYTES, blocks, site + run, system_base + 0x10,
                      base + 0x100 + site, system_base + 0x20);
    }
    return text;
}

/// As `umdh -d OLD NEW` writes it; with no old snapshot, as `umdh -d NEW` does.
static char *comparison(int old_snapshot, int snapshot)
{
    char *text = "";
    int total = 0;
    for (int site = 0; site < SITES; site++) {
        int old = old_snapshot < 0 ? 0 : blocks_at(site, old_snapshot) * BLOCK_BYTES;
        int new = blocks_at(site, snapshot) * BLOCK_BYTES;
        text = test_text("%s%c %d ( %d - %d) %d allocs BackTrace%d\n\tntdll!RtlAllocateHeap+1\n"
                         "\tshop!_malloc_base+2\n\tshop!Site%d+3\n",
                         text, new < old ? '-' : '+', abs(new - old), new, old, new / BLOCK_BYTES,
                         site, site);
        total += new - old;
    }
    return test_text("%sTotal increase == %d requested + 9 overhead = %d\n", text, total,
                     total + 9);
}

static char *sos_table(int snapshot)
{
    char *text = "0:000> !dumpheap -stat\nMT Count TotalSize Class Name\n";
    int total = 0;
    for (int site = 0; site < SITES; site++) {
        int blocks = blocks_at(site, snapshot);
        text =
            test_text("%s79330a0%d %d %d Site%d\n", text, site, blocks, blocks * BLOCK_BYTES, site);
        total += blocks;
    }
    return test_text("%sTotal %d objects\n", text, total);
}

/// The snapshots are an hour apart.
static void assert_only_leak(json_t *reply, const char *field, const char *value)
{
    json_t *finding = cli_at(reply, "findings.0");
    assert_string_equal(cli_text(finding, "verdict"), "leak");
    int blame = (int)json_integer_value(cli_at(finding, "blame"));
    assert_string_equal(cli_text(finding, test_text("frames.%d.%s", blame, field)), value);
    assert_in_range(json_integer_value(cli_at(finding, "fleet_bytes_per_hour")),
                    LEAKED_BLOCKS * BLOCK_BYTES * 99 / 100,
                    LEAKED_BLOCKS * BLOCK_BYTES * 101 / 100);
    assert_string_equal(cli_text(reply, "findings.1.verdict"), "level");
}

TEST(diff_matches_stacks_across_runs)
{
    char *folder = test_folder();
    json_t *reply = cli_ask(folder, WORDS("diff", write_file(folder, 0, umdh_log(6, 1)),
                                          write_file(folder, 1, umdh_log(9, 2))));
    assert_int_equal(json_array_size(cli_at(reply, "stacks")), 2);
    assert_int_equal(json_integer_value(cli_at(reply, "stacks.0.delta_count")), 3 * LEAKED_BLOCKS);
    assert_string_equal(cli_text(reply, "stacks.0.frames.1.module"), "shop.exe");
    assert_string_equal(cli_text(reply, "stacks.0.frames.1.offset"), "0x100");
}

TEST(a_series_of_snapshots_shows_the_leak_and_not_the_cache)
{
    char *folder = test_folder();
    for (int i = 0; i < SNAPSHOTS; i++)
        write_file(folder, SNAPSHOTS - i, umdh_log(i, 1));
    assert_only_leak(cli_ask(test_folder(), WORDS("leaks", folder)), "offset", "0x100");
}

TEST(a_comparison_has_a_change_but_no_times_and_no_rate)
{
    char *home = test_folder(), *path = write_file(home, 0, comparison(6, 9));
    json_t *reply = cli_ask(home, WORDS("diff", path));
    assert_int_equal(json_integer_value(cli_at(reply, "stacks.0.delta_bytes")),
                     3 * LEAKED_BLOCKS * BLOCK_BYTES);
    struct child diff = cli_run(home, WORDS("diff", path)),
                 leaks = cli_run(home, WORDS("leaks", path));
    assert_lacks(child_output(&diff), "From ");
    assert_int_equal(leaks.status, 1);
    assert_contains(child_errors(&leaks), "--every");
}

TEST(comparisons_with_an_interval_are_a_series_whatever_their_old_sides)
{
    char *named = test_folder(), *from_first = test_folder(), *chained = test_folder();
    for (int i = 1; i < SNAPSHOTS; i++) {
        write_file(named, i, comparison(-1, i));
        write_file(from_first, i, comparison(0, i));
        write_file(chained, i, comparison(i - 1, i));
    }
    for (const char *const *folder = WORDS(named, from_first, chained); *folder; folder++)
        assert_only_leak(cli_ask(test_folder(), WORDS("leaks", "--every", "1h", *folder)),
                         "function", "Site0");
}

TEST(the_tables_of_a_log_need_an_interval_and_then_show_the_type_that_leaks)
{
    char *home = test_folder(), *text = "";
    for (int i = 0; i < SNAPSHOTS; i++)
        text = test_text("%s%s", text, sos_table(i));
    char *path = write_file(home, 0, text);
    assert_int_equal(cli_run(home, WORDS("leaks", path)).status, 1);
    json_t *reply = cli_ask(home, WORDS("leaks", "--every", "1h", path));
    assert_only_leak(reply, "function", "Site0");
    assert_string_equal(cli_text(reply, "findings.0.kind"), "managed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(diff_matches_stacks_across_runs),
        cmocka_unit_test(a_series_of_snapshots_shows_the_leak_and_not_the_cache),
        cmocka_unit_test(a_comparison_has_a_change_but_no_times_and_no_rate),
        cmocka_unit_test(comparisons_with_an_interval_are_a_series_whatever_their_old_sides),
        cmocka_unit_test(the_tables_of_a_log_need_an_interval_and_then_show_the_type_that_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
