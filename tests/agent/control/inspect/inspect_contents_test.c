// What a core has and lacks, and that gdb and zstd open it.
#include <sys/stat.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inspect/copy.h"
#include "agent/control/inspect/layout.h"
#include "agent/control/inspect/pages.h"
#include "agent/control/inspect/plan.h"
#include "agent/control/inspect/stopwatch.h"
#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/agent/control/inspect/inspecting.h"

static bool has_page(const struct core *core, uint64_t address)
{
    return core_copy(core, address, (char[PAGE_BYTES]){0}, PAGE_BYTES);
}

static void assert_filled(const struct core *core, uint64_t page)
{
    for (uint64_t at = page; at < page + PAGE_BYTES; at += sizeof at)
        assert_int_equal(core_word(core, at), word_at(at));
}

/// Only a small hole in anonymous memory may be filled in, and then with zeros.
static void assert_area(const struct core *core, enum area area)
{
    for (uint64_t page = 0; page < AREA_PAGES; page++) {
        uint64_t address = page_address(area, page);
        assert_non_null(core_region_at(core, address));
        if (is_written(page))
            assert_filled(core, address);
        else if (area == SHARED || area == OF_FILE || (page != 12 && page != 13))
            assert_false(has_page(core, address));
        else
            assert_int_equal(core_word(core, address), 0);
    }
}

static void make_area(struct watched *subject, enum area area)
{
    step(subject, test_text("area %d", area));
}

static char *pages_in_use(pid_t pid)
{
    char *line = strstr(proc_text(pid, "smaps_rollup"), "\nAnonymous:") + 1;
    return strsep(&line, "\n");
}

TEST(written_pages_are_copied_whatever_their_rights_and_holes_stay_holes)
{
    static const enum area areas[] = {PLAIN, CLOSED, SHARED, OF_FILE};
    struct watched subject = start_inspected("keep");
    for (size_t i = 0; i < LH_COUNT(areas); i++)
        make_area(&subject, areas[i]);
    struct dump dump = take_dump(subject.child.pid);
    for (size_t i = 0; i < LH_COUNT(areas); i++)
        assert_area(&dump.core, areas[i]);
    assert_false(core_region_at(&dump.core, page_address(CLOSED, 0))->is_readable);
    assert_string_equal(core_region_at(&dump.core, page_address(OF_FILE, 50))->path, "/memfd:area");
    assert_int_equal(dump.core.missing_bytes, 0);
    assert_int_equal(dump.core.pid, subject.child.pid);
    assert_in_range(dump.core.time_boot_ms, 1, lh_now_boot_ms());
    finish(&subject);
}

TEST(a_reserved_terabyte_costs_only_its_used_pages_and_is_not_touched)
{
    struct watched subject = start_inspected("reserve");
    const char *before = pages_in_use(subject.child.pid);
    struct dump dump = take_dump(subject.child.pid);
    for (uint64_t n = 0; n < SPARSE_PAGE_COUNT; n++) {
        assert_filled(&dump.core, page_address(SPARSE, sparse_page(n)));
        assert_false(has_page(&dump.core, page_address(SPARSE, sparse_page(n) + 1)));
    }
    assert_in_range(dump.bytes.len, 0, LH_MIB);
    assert_in_range(dump.inspection->plan->bytes, dump.bytes.len * 9 / 10,
                    dump.bytes.len * 11 / 10);
    assert_string_equal(pages_in_use(subject.child.pid), before);
    finish(&subject);
}

TEST(a_dump_counts_what_is_withheld_as_missing)
{
    struct watched subject = start_inspected(test_text("area %d", WITHHELD));
    struct dump dump = take_dump(subject.child.pid);
    uint64_t written_bytes = 0;
    for (uint64_t page = 0; page < AREA_PAGES; page++) {
        assert_false(has_page(&dump.core, page_address(WITHHELD, page)));
        written_bytes += is_written(page) ? PAGE_BYTES : 0;
    }
    assert_int_equal(dump.core.missing_bytes, written_bytes);
    finish(&subject);
}

TEST(what_cannot_be_read_is_counted_and_the_rest_is_still_copied)
{
    enum { PAST_PAGES = 2, PAGES = AREA_PAGES + PAST_PAGES };
    struct watched subject = start_inspected(test_text("area %d", PLAIN));
    struct run runs[] = {{page_address(PLAIN, 0), PAGES * PAGE_BYTES, 0},
                         {page_address(PLAIN, 50), PAGE_BYTES, PAGES * PAGE_BYTES}};
    struct layout layout = {.runs = {.items = runs, .count = LH_COUNT(runs)},
                            .data_bytes = (PAGES + 1) * PAGE_BYTES};
    LH_AUTO(memory_close) struct memory memory = {.fd = -1};
    assert_int_equal(memory_open(subject.child.pid, &memory), 0);
    LH_AUTO(sink_close) struct sink sink = SINK_IN_MEMORY;
    assert_ok(sink_reserve(&sink, layout.data_bytes));
    struct copy copy = {.memory = &memory, .layout = &layout, .sink = &sink, .step = 1, .count = 1};
    assert_true(copy_run(&copy, stopwatch_us() + 60 * SECOND_US));
    assert_ok(copy_finish(&copy));
    assert_int_equal(copy.missing_bytes, PAST_PAGES * PAGE_BYTES);
    uint64_t word = word_at(page_address(PLAIN, 50));
    assert_memory_equal(sink.memory + 50L * PAGE_BYTES, &word, sizeof word);
    assert_memory_equal(sink.memory + runs[1].offset, &word, sizeof word);
    finish(&subject);
}

TEST(every_way_to_find_pages_finds_the_same)
{
    enum { COUNT = 5000, STRIDE = 3 }; // more than either takes in one call
    struct watched subject = start_inspected(test_text("scatter %d %d", COUNT, STRIDE));
    make_area(&subject, OF_FILE);
    LH_AUTO(pages_close) struct pages pages = {.fd = -1};
    assert_ok(pages_open(subject.child.pid, &pages));
    for (; pages.method <= PAGES_ONE_BY_ONE; pages.method++) {
        struct span file = {page_address(OF_FILE, 0), page_address(OF_FILE, AREA_PAGES)};
        struct span sparse = {page_address(SPARSE, 0), page_address(SPARSE, COUNT * STRIDE)};
        span_list all = {0}, modified = {0}, scattered = {0};
        assert_ok(pages_find(&pages, file, false, test_arena(), &all));
        assert_ok(pages_find(&pages, file, true, test_arena(), &modified));
        assert_ok(pages_find(&pages, sparse, false, test_arena(), &scattered));
        assert_int_equal(all.count, 1);
        assert_memory_equal(all.items, &file, sizeof file);
        assert_int_equal(modified.count, 3);
        assert_int_equal(modified.items[0].end, page_address(OF_FILE, 12));
        assert_int_equal(scattered.count, COUNT);
        for (uint64_t n = 0; n < COUNT; n++) {
            assert_int_equal(scattered.items[n].start, page_address(SPARSE, n * STRIDE));
            assert_int_equal(scattered.items[n].end, page_address(SPARSE, n * STRIDE + 1));
        }
    }
    finish(&subject);
}

static struct layout layout_of(pid_t pid, bool withholds, const region_list *earlier)
{
    struct layout layout;
    assert_ok(layout_make(test_arena(), pid, withholds, earlier, &layout));
    return layout;
}

TEST(a_scan_copies_what_a_dump_does_and_also_what_is_withheld)
{
    struct watched subject = start_inspected("reserve");
    pid_t pid = subject.child.pid;
    region_list stale, fresh;
    assert_ok(regions_read(test_arena(), pid, &stale));
    for (enum area area = PLAIN; area <= OF_FILE; area++)
        if (area != WITHHELD)
            make_area(&subject, area);
    wait_until(count_threads_in(pid, 'S') == 1);
    assert_ok(regions_read(test_arena(), pid, &fresh));
    struct layout of_dump = layout_of(pid, true, &fresh);
    const struct layout of_scans[] = {layout_of(pid, false, &stale), layout_of(pid, false, &fresh)};
    assert_true(of_scans[0].regions.items[0].is_measured); // since it has mapped files meanwhile
    for (size_t i = 0; i < LH_COUNT(of_scans); i++) {
        assert_int_equal(of_scans[i].runs.count, of_dump.runs.count);
        assert_memory_equal(of_scans[i].runs.items, of_dump.runs.items,
                            of_dump.runs.count * sizeof(struct run));
    }
    make_area(&subject, WITHHELD);
    struct layout with_more = layout_of(pid, false, &fresh);
    assert_int_equal(with_more.runs.count, layout_of(pid, true, &fresh).runs.count + 3);
    assert_int_equal(with_more.missing_bytes, 0);
    finish(&subject);
}

TEST(more_segments_than_a_header_can_count_are_all_there)
{
    enum { COUNT = 66000, STRIDE = 6 };
    struct watched subject = start_inspected(test_text("scatter %d %d", COUNT, STRIDE));
    struct dump dump = take_dump(subject.child.pid);
    assert_int_equal(((const Elf64_Ehdr *)dump.bytes.data)->e_phnum, PN_XNUM);
    for (uint64_t n = 0; n < COUNT; n++) {
        uint64_t address = page_address(SPARSE, n * STRIDE);
        assert_int_equal(core_word(&dump.core, address), word_at(address));
    }
    finish(&subject);
}

TEST(a_core_has_the_modules_the_names_of_threads_and_the_words_of_epoll_sets)
{
    struct watched subject = start_inspected("leave_word");
    step(&subject, "waiters 2");
    struct core core = take_dump(subject.child.pid).core;
    assert_int_equal(core.thread_count, 3);
    assert_int_equal(core.threads[0].id, subject.child.pid);
    assert_string_equal(core.threads[2].name, "waiter");
    assert_int_equal(core_word(&core, core.threads[2].thread_pointer),
                     core.threads[2].thread_pointer);
    assert_int_equal(core.kernel_words.len, sizeof(uint64_t));
    assert_memory_equal(core.kernel_words.data, &(uint64_t){EPOLL_WORD}, sizeof(uint64_t));
    size_t found = 0;
    for (size_t i = 0; i < core.module_count; i++)
        found +=
            core.modules[i].is_program ||
            (core.modules[i].build_id.len && lh_text_ends_with(core.modules[i].path, "libc.so.6"));
    assert_int_equal(found, 2);
    finish(&subject);
}

TEST(a_core_has_all_of_the_ledger)
{
    struct watched subject = watch("inspected_subject", WORDS(EXACT));
    step(&subject, "keep 1000 72");
    struct core core = take_dump(subject.child.pid).core;
    const struct core_region *region = core.regions;
    while (!lh_text_equal(region->path, "/memfd:" RENDEZVOUS_LEDGER_NAME))
        assert_true(++region < core.regions + core.region_count);
    struct lh_bytes ledger;
    assert_ok(lh_file_read(test_arena(), proc_path_of_fd(subject.ledger_fd).text, LH_GIB, &ledger));
    uint8_t *copy = LH_NEW(test_arena(), uint8_t, ledger.len);
    assert_true(core_copy(&core, region->start, copy, ledger.len));
    assert_memory_equal(copy, ledger.data, ledger.len);
    finish(&subject);
}

static char *output_of(const char *const *argv)
{
    struct child child = child_run(argv, (struct child_options){0});
    if (child.status == 127) {
        print_message("skipped: it needs %s\n", argv[0]);
        skip();
    }
    assert_int_equal(child.status, 0);
    return child_output(&child);
}

TEST(zstd_and_gdb_open_a_dump_with_its_threads_their_variables_and_its_libraries)
{
    struct watched subject = start_inspected("waiters 3");
    wait_until(count_threads_in(subject.child.pid, 'S') == 4);
    struct dump dump = take_dump(subject.child.pid);
    finish(&subject);
    struct stat file;
    assert_int_equal(stat(dump.path, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
    assert_contains(output_of(WORDS("zstd", "-lv", dump.path)), "Check: XXH64");
    const char *core = test_text("%s.core", dump.path);
    output_of(WORDS("zstd", "-d", "-o", core, dump.path));
    const char *said =
        output_of(WORDS("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex",
                        "set debug-file-directory", "-ex", "thread apply all bt", "-ex",
                        "thread apply all print own_number", "-ex", "info sharedlibrary", "-ex",
                        "print $mxcsr", test_built("tests/inspected_subject"), core));
    for (int number = 101; number <= 103; number++)
        assert_contains(said, test_text(" = %d\n", number));
    assert_contains(said, " in wait_in_epoll ");
    assert_contains(said, " in main ");
    assert_contains(said, "libc.so.6\n");
    assert_contains(said, "= [ IM DM ZM OM UM PM ]");
}

TEST(the_plan_counts_the_blocks_of_a_sample_and_not_other_data)
{
    enum { WORD_COUNT = 6000, CHUNK_WORDS = 6 };
    static uint64_t words[WORD_COUNT];
    for (uint64_t i = 0; i < WORD_COUNT; i++)
        words[i] = word_at(i);
    assert_int_equal(plan_count_blocks(words, WORD_COUNT), 0);
    for (size_t i = 3; i < WORD_COUNT; i += CHUNK_WORDS)
        words[i] = CHUNK_WORDS * sizeof *words | 1;
    assert_int_equal(plan_count_blocks(words, WORD_COUNT), WORD_COUNT / CHUNK_WORDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(written_pages_are_copied_whatever_their_rights_and_holes_stay_holes),
        cmocka_unit_test(a_reserved_terabyte_costs_only_its_used_pages_and_is_not_touched),
        cmocka_unit_test(a_dump_counts_what_is_withheld_as_missing),
        cmocka_unit_test(what_cannot_be_read_is_counted_and_the_rest_is_still_copied),
        cmocka_unit_test(every_way_to_find_pages_finds_the_same),
        cmocka_unit_test(a_scan_copies_what_a_dump_does_and_also_what_is_withheld),
        cmocka_unit_test(more_segments_than_a_header_can_count_are_all_there),
        cmocka_unit_test(a_core_has_the_modules_the_names_of_threads_and_the_words_of_epoll_sets),
        cmocka_unit_test(a_core_has_all_of_the_ledger),
        cmocka_unit_test(
            zstd_and_gdb_open_a_dump_with_its_threads_their_variables_and_its_libraries),
        cmocka_unit_test(the_plan_counts_the_blocks_of_a_sample_and_not_other_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
