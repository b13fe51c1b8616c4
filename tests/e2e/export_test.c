// `export` as a user runs it, with Go's pprof and Python's parsers as the readers.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"

#define FRAMES                                                                                     \
    "{\"function\":\"malloc\",\"module\":\"libc.so.6\",\"module_id\":\"c0ffee\","                  \
    "\"offset\":\"0x99\"},"                                                                        \
    "{\"function\":\"push\",\"module\":\"shop\",\"module_id\":\"ab12\",\"offset\":\"0x1234\","     \
    "\"file\":\"list.h\",\"line\":5,\"inlined\":true},"                                            \
    "{\"function\":\"keep\",\"module\":\"shop\",\"module_id\":\"ab12\",\"offset\":\"0x1234\","     \
    "\"file\":\"shop.c\",\"line\":88}"

static char *path_of(const char *name)
{
    return test_text("%s/%s", test_folder(), name);
}

static char *contents_of(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, LH_MIB, &bytes));
    return (char *)bytes.data;
}

/// The snapshots from one minute to another of a process in which `keep` leaks and `warm` shrinks.
static char *heap_file(int first_minute, int last_minute)
{
    char *path = path_of("heap.jsonl"), *lines = "";
    for (int i = first_minute; i <= last_minute; i++)
        lines = test_text("%s{\"time\":%d,\"sample_bytes\":1,\"stacks\":["
                          "{\"frames\":[" FRAMES "],\"live_bytes\":%d,\"live_count\":%d},"
                          "{\"frames\":[\"warm\",\"=<a>&\\\",\\uffff;\\n\"],\"live_bytes\":%d,"
                          "\"live_count\":2}]}\n",
                          lines, 1790000000 + 60 * i, 1000000 * i, 10 * i, 500000 - 1000 * i);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(lines), 0600));
    return path;
}

static char *output_of(struct child child)
{
    if (child.status)
        fail_msg("exit status %d: %s", child.status, child_errors(&child));
    return child_output(&child);
}

static char *output_of_tool(const char *const *argv)
{
    char *home = test_folder();
    return output_of(child_run(
        argv, (struct child_options){.environment = WORDS(test_text("HOME=%s", home), "LC_ALL=C",
                                                          "GOTOOLCHAIN=local", "GOPROXY=off")}));
}

static char *run_export(const char *const *words)
{
    return output_of(cli_run(test_folder(), words));
}

static void assert_refused(const char *home, const char *const *words, int status, const char *why)
{
    struct child child = cli_run(home, words);
    assert_contains(child_errors(&child), why);
    assert_string_equal(child_output(&child), "");
    assert_int_equal(child.status, status);
}

/// With each run of blanks as one.
static char *pprof_says(const char *view, const char *path)
{
    char *text = output_of_tool(WORDS("go", "tool", "pprof", "-symbolize=none", "-unit=B",
                                      "-nodefraction=0", view, path)),
         *end = text;
    for (const char *at = text; *at; at++)
        if (*at != ' ' || at[1] != ' ')
            *end++ = *at;
    *end = '\0';
    return text;
}

TEST(the_pprof_of_go_reads_values_inlined_frames_and_build_ids)
{
    char *path = path_of("heap.pb.gz");
    run_export(WORDS("export", heap_file(1, 3), "--output", path));
    char *top = pprof_says("-top", path);
    assert_contains(top, "File: shop\nBuild ID: ab12\n");
    assert_contains(top, "Type: inuse_space\n");
    assert_contains(top, "100% of 3497000B total");
    assert_contains(top, " 3000000B 85.79% push (inline)\n");
    char *raw = pprof_says("-raw", path);
    assert_contains(raw, "inuse_objects/count inuse_space/bytes[dflt]\n 30 3000000: 1 2 \n");
    assert_contains(raw, " push list.h:5 s=0\n keep shop.c:88 s=0\n");
    assert_contains(raw, " 2: 0x1234 M=");
    assert_contains(raw, " libc.so.6 c0ffee ");
}

TEST(the_pprof_of_go_shows_a_diff_as_shares_of_the_earlier_heap)
{
    char *path = path_of("diff.pprof");
    run_export(WORDS("export", "--diff", heap_file(1, 1), heap_file(3, 3), "--output", path));
    char *top = pprof_says("-top", path);
    assert_contains(top, "of 1499000B total");
    assert_contains(top, " 2000000B 133.42% malloc\n");
    assert_contains(top, " -2000B 0.13% warm\n");
}

TEST(other_parsers_read_hostile_names_as_text)
{
    char *heap = heap_file(1, 3), *svg = path_of("a.svg"), *csv = path_of("a.csv");
    run_export(WORDS("export", heap, "--output", svg));
    run_export(WORDS("export", heap, "--output", csv));
    assert_string_equal(
        output_of_tool(WORDS("python3", "-c",
                             "import csv, sys, xml.etree.ElementTree as xml\n"
                             "nodes = list(xml.parse(sys.argv[1]).iter())\n"
                             "print(*sorted({node.tag.split('}')[1] for node in nodes}))\n"
                             "print([n.text for n in nodes if (n.text or '').startswith('=')][0])\n"
                             "rows = list(csv.DictReader(open(sys.argv[2], encoding='utf-8')))\n"
                             "print(len(rows), ascii(rows[1]['stack']))",
                             svg, csv)),
        "g rect style svg text title\n=<a>&\",?;?\n485 KiB in 2 allocations, 14.2%\n"
        "2 'warm <- =<a>&\",\\uffff;?'\n");
}

TEST(counters_have_a_row_for_each_sample_and_their_names_stay_text)
{
    char *path = path_of("counted.jsonl"), *csv = path_of("a.counters.csv");
    const char *lines =
        "{\"service\":\"=sum\",\"node\":\"007\",\"pid\":5,\"time\":1790000000,\"stacks\":[],"
        "\"counters\":[{\"time\":1789999999.5,\"threads\":3},"
        "{\"time\":1790000000,\"private_bytes\":1125899906842624}],"
        "\"node_counters\":[{\"time\":1790000000,\"available_bytes\":0}]}\n";
    assert_ok(lh_file_replace(path, lh_bytes_of_text(lines), 0600));
    run_export(WORDS("export", path, "--output", csv));
    assert_string_equal(
        contents_of(csv),
        "time_utc,node,service,pid,\"private_bytes\",\"threads\",\"available_bytes\"\r\n"
        "2026-09-21 14:13:19.500,\"'007\",\"'=sum\",5,,3,\r\n"
        "2026-09-21 14:13:20,\"'007\",\"'=sum\",5,1125899906842624,,\r\n"
        "2026-09-21 14:13:20,\"'007\",\"\",,,,0\r\n");
    assert_refused(test_folder(), WORDS("export", heap_file(1, 1), "--format", "counters"), 1,
                   "nothing to export");
    assert_refused(test_folder(), WORDS("export", "--format", "counters", "7"), 2,
                   "not of a snapshot");
}

TEST(a_finding_of_files_has_only_its_stacks)
{
    char *heap = heap_file(1, 40);
    const char *id = cli_text(cli_ask(test_folder(), WORDS("leaks", heap)), "findings.0.id");
    assert_string_equal(run_export(WORDS("export", "--finding", id, heap, "--format", "folded")),
                        "keep;push;malloc 40000000\n");
    assert_refused(test_folder(), WORDS("export", "7f3a9c", "--format", "csv"), 2,
                   "--finding 7f3a9c");
}

TEST(files_give_a_report_of_all_of_a_finding_or_of_a_diff)
{
    char *heap = heap_file(1, 40), *path = path_of("report.html");
    const char *id = cli_text(cli_ask(test_folder(), WORDS("leaks", heap)), "findings.0.id");
    run_export(WORDS("export", heap, "--output", path));
    assert_contains(contents_of(path), test_text("\nLEAK %s", id));
    assert_contains(contents_of(path), ", from heap.jsonl<");
    assert_contains(run_export(WORDS("export", heap, "--finding", id, "--format", "html")),
                    test_text("<h1>Finding %s", id));
    char *diff = run_export(WORDS("export", "--diff", heap_file(1, 1), heap_file(3, 3), "--every",
                                  "1h", "--format", "html"));
    assert_contains(diff, "\n+1.9 MiB, from 977 KiB to 2.9 MiB\n");
    assert_contains(diff, "14:14:20Z</time> to <time>2026-09-21T15:14:20Z");
    assert_refused(test_folder(),
                   WORDS("export", heap, "--until", "2001-01-01", "--format", "html"), 1,
                   "nothing to export");
}

TEST(a_file_is_replaced_only_by_force_and_a_failure_leaves_none)
{
    char *home = test_folder(), *heap = heap_file(1, 3), *path = test_text("%s/a.folded", home);
    assert_refused(home, WORDS("export", heap, "--kind", "mmap", "--output", path), 1,
                   "nothing to export");
    assert_refused(home, WORDS("export", path_of("absent.jsonl"), "--output", path), 1, "absent");
    assert_true(cli_folder_is_empty(home));

    mode_t mask = umask(027);
    run_export(WORDS("export", heap, "--output", path));
    umask(mask);
    assert_refused(home, WORDS("export", heap, "--diff", "--output", path), 2, "--force");
    assert_refused(home, WORDS("export", heap, "--kind", "mmap", "--force", "--output", path), 1,
                   "nothing");
    assert_contains(contents_of(path), "malloc 3000000\n");
    run_export(WORDS("export", heap, "--diff", "--force", "--output", path));
    assert_contains(contents_of(path), "malloc 1000000 3000000\n");
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
    assert_refused(home, WORDS("export", heap, "--format", "csv", "--force", "--output", home), 2,
                   "not a plain file");
}

TEST(pprof_is_not_written_to_a_terminal)
{
    LH_AUTO(lh_close) int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && !unlockpt(terminal));
    struct child child =
        child_run(WORDS("sh", "-c", "exec \"$0\" export \"$1\" --format pprof >\"$2\"",
                        test_built("bin/leakhound"), heap_file(1, 1), ptsname(terminal)),
                  (struct child_options){0});
    assert_contains(child_errors(&child), "pprof is binary");
    assert_int_equal(child.status, 2);
}

TEST(what_contradicts_itself_is_bad_usage)
{
    char *home = test_folder(), *heap = heap_file(1, 1);
    assert_refused(home, WORDS("export", heap), 2, "--format takes pprof");
    assert_refused(home, WORDS("export", "--format", "csv", "1", "2", "3"), 2, "two for a diff");
    assert_refused(home, WORDS("export", "--format", "csv", "1", heap), 2, "not both");
    assert_refused(home, WORDS("export", "--format", "csv", "--diff", "1"), 2, "a second id");
    assert_refused(home, WORDS("export", "--format", "csv", "--diff", "--finding", "7f"), 2,
                   "only one");
    assert_refused(home, WORDS("export", "--format", "csv", "--to-version", "2"), 2, "give both");
}

/// It leaks so much a minute, for 40 minutes.
static void add_process(struct site *site, char *node, int64_t bytes_a_minute)
{
    Lh__Report *report = report_new();
    report_add_process(report, 1, 7, "shop")->version = node;
    uint64_t stack = report_add_stack(report, NULL, 0);
    for (int64_t i = 1; i <= 40; i++) {
        struct lh_snapshot *snapshot = snapshot_of(60 * i, stack, i * bytes_a_minute);
        ((struct lh_row *)snapshot->rows)->samples = 20 * i;
        report_add_snapshot(report, 1, NULL, snapshot);
        report_add_size(report, 1, snapshot->time_unix_ms, 2 * i * bytes_a_minute);
    }
    struct fake_agent agent = fake_agent_start(site, node, NULL);
    fake_agent_report(&agent, report);
    fake_agent_stop(&agent);
}

/// The figures of the one folded stack.
#define FIGURES(home, ...)                                                                         \
    strchr(output_of(cli_run(home, WORDS("export", "--format", "folded", __VA_ARGS__))), ' ')

#define REPORT(home, ...) output_of(cli_run(home, WORDS("export", "--format", "html", __VA_ARGS__)))

TEST(the_server_exports_snapshots_selections_diffs_and_findings)
{
    struct site site = site_start();
    const char *home = test_text("%s/operator", site.state);
    add_process(&site, "a", 10000000);
    add_process(&site, "b", 30000000);
    assert_string_equal(FIGURES(home, "--service", "shop"), " 1600000000\n");
    assert_string_equal(FIGURES(home, "3"), " 30000000\n");
    assert_string_equal(FIGURES(home, "5", "3"), " 50000000 30000000\n");
    assert_string_equal(FIGURES(home, "--diff", "--node", "b"), " 30000000 1200000000\n");
    assert_string_equal(FIGURES(home, "--from-version", "a", "--to-version", "b"),
                        " 400000000 1200000000\n");
    const char *id = cli_text(cli_ask(home, WORDS("leaks")), "findings.0.id");
    assert_string_equal(FIGURES(home, "--finding", id), " 1600000000\n");
    assert_refused(home, WORDS("export", "--format", "svg", "--service", "shpo"), 1, "shop");
    assert_refused(home, WORDS("export", "--format", "svg", "999"), 1, "no snapshot 999");

    assert_contains(REPORT(home, "--service", "shop"),
                    test_text("{\"show\":{\"finding\": {\"id\": \"%s\"", id));
    assert_contains(REPORT(home, "--finding", id), test_text("\nLEAK %s  shop  1.5 GiB", id));
    assert_contains(REPORT(home, "3"), "\nLive: 29 MiB\n");
    assert_contains(REPORT(home, "5", "3"), "\nIn all: -19 MiB, from 48 MiB to 29 MiB");
    assert_refused(home, WORDS("export", "--format", "html", "--service", "shpo"), 1, "shop");

    char *path = path_of("all.jsonl");
    output_of(cli_run(home, WORDS("export", "--output", path)));
    assert_contains(contents_of(path), "\"private_bytes\":2400000000");
    assert_string_equal(run_export(WORDS("export", path, "--format", "lines")), contents_of(path));
    site_stop(&site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pprof_of_go_reads_values_inlined_frames_and_build_ids),
        cmocka_unit_test(the_pprof_of_go_shows_a_diff_as_shares_of_the_earlier_heap),
        cmocka_unit_test(other_parsers_read_hostile_names_as_text),
        cmocka_unit_test(counters_have_a_row_for_each_sample_and_their_names_stay_text),
        cmocka_unit_test(a_finding_of_files_has_only_its_stacks),
        cmocka_unit_test(files_give_a_report_of_all_of_a_finding_or_of_a_diff),
        cmocka_unit_test(a_file_is_replaced_only_by_force_and_a_failure_leaves_none),
        cmocka_unit_test(pprof_is_not_written_to_a_terminal),
        cmocka_unit_test(what_contradicts_itself_is_bad_usage),
        cmocka_unit_test(the_server_exports_snapshots_selections_diffs_and_findings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
