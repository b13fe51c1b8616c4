// The writers, over small fleets and hostile names. Those that have a reader are read back.
#include "server/analysis/diff.h"
#include "server/analysis/lead.h"
#include "server/analysis/weigh.h"
#include "server/formats/export/export.h"
#include "server/formats/export/flame_layout.h"
#include "tests/server/analysis/simulator.h"
#include "tests/support/format_text.h"

static struct lh_fleet fleet;
static Lh__Selection everything = LH__SELECTION__INIT;
static const struct hints dated = {.changed_unix_ms = EPOCH_UNIX_MS};
static const char *notes; // of the last export

static int clear_fleet(LH_UNUSED void **state)
{
    lh_fleet_deinit(&fleet);
    return 0;
}

static struct lh_bytes bytes_as(const char *name, struct lh_weighing weighing)
{
    const struct export_format *format;
    Lh__ExportReply *reply;
    assert_ok(export_format_named(name, &format));
    assert_ok(export_reply(test_arena(), format, &weighing, &reply));
    notes = "";
    for (size_t i = 0; i < reply->n_notes; i++)
        notes = test_text("%s%s\n", notes, reply->notes[i]);
    return lh_bytes_of_pb(reply->contents);
}

static const char *text_as(const char *name, struct lh_weighing weighing)
{
    return (const char *)bytes_as(name, weighing).data;
}

static struct lh_weighing latest_of(const struct lh_fleet *weighed)
{
    struct lh_weighing weighing = {0};
    assert_ok(weigh_latest(test_arena(), weighed, LH__KIND__HEAP, &weighing));
    return weighing;
}

static struct lh_weighing change_of(const struct lh_fleet *weighed)
{
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    query.select = &everything;
    struct lh_weighing weighing = {0};
    assert_ok(weigh_diff(test_arena(), weighed, NULL, &query, &weighing));
    return weighing;
}

static void add_shop(void)
{
    fixture_process(&fleet, "n1", 7);
    HOLD(&fleet, 10, {"keep#8@shop;serve;main", 1000, 10}, {"load;main", 5000, 1},
         {"warm;main", 700, 7});
    HOLD(&fleet, 20, {"keep#8@shop;serve;main", 3000, 30}, {"load;main", 5000, 1});
}

/// One stack of one frame, which holds 5 bytes.
static struct lh_weighing named(const char *name)
{
    struct lh_frame *frame = LH_NEW(test_arena(), struct lh_frame, 1);
    struct lh_stack *stack = LH_NEW(test_arena(), struct lh_stack, 1);
    assert_true(frame && stack);
    *frame = (struct lh_frame){.function = name, .module = name, .file = name};
    *stack = (struct lh_stack){.frames = frame, .depth = 1};
    struct lh_weighing weighing = {.subject = name};
    assert_true(LH_PUSH(test_arena(), &weighing.stacks,
                        (struct lh_weighed_stack){.stack = stack, .after = {5, 1}}));
    return weighing;
}

static size_t count_of(const char *text, const char *words)
{
    size_t count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

TEST(a_format_is_found_by_its_name_or_ending)
{
    const struct export_format *format;
    assert_ok(export_format_of_path("out/HEAP.PB.GZ", &format));
    assert_string_equal(format->name, "pprof");
    assert_ok(export_format_of_path("a.svg.ndjson", &format));
    assert_string_equal(format->name, "lines");
    assert_fails(export_format_of_path("a.csv.gz", &format), LH_USAGE, "csv (.csv)");
    assert_fails(export_format_named("png", &format), LH_USAGE, "is not one of pprof, folded");
}

TEST(nothing_is_written_of_a_kind_that_is_not_there_and_the_note_names_one_that_is)
{
    fixture_process(&fleet, "n1", 7);
    HOLD(&fleet, 10, {"System.String", 1000, 10, LH__KIND__MANAGED});
    assert_int_equal(bytes_as("svg", latest_of(&fleet)).len, 0);
    assert_contains(notes, "--kind managed");
}

TEST(folded_stacks_are_outermost_first_and_each_is_written_once)
{
    fixture_process(&fleet, "n1", 7);
    HOLD(&fleet, 10, {"keep#8@shop;main", 100, 1}, {"keep#9@shop;main", 20, 1},
         {"?10+4@libz.so;main", 3, 1}, {"", 4, 1});
    assert_string_equal(text_as("folded", latest_of(&fleet)),
                        "[unknown] 4\nmain;keep 120\nmain;libz.so+0x14 3\n");
    assert_string_equal(notes, "");
}

TEST(a_folded_diff_has_both_sides_and_says_so)
{
    add_shop();
    assert_string_equal(text_as("folded", change_of(&fleet)),
                        "main;load 5000 5000\nmain;serve;keep 1000 3000\nmain;warm 700 0\n");
    assert_contains(notes, "cannot be negative");
}

TEST(a_name_cannot_forge_a_folded_frame_figure_or_line)
{
    assert_string_equal(text_as("folded", named("a 9\nb\r")), "a 9?b? 5\n");
    assert_string_equal(text_as("folded", named("[u8; 4]")), "[u8: 4] 5\n");
    assert_contains(notes, "In 1 of the stacks");
    assert_string_equal(text_as("folded", named("worker 12")), "worker_12 5\n");
    assert_string_equal(text_as("folded", named("#main")), "_main 5\n");
}

TEST(csv_has_a_row_for_each_stack)
{
    add_shop();
    assert_string_equal(text_as("csv", latest_of(&fleet)),
                        "live_bytes,live_count,function,module,file,line,stack\r\n"
                        "5000,1,\"load\",\"\",\"\",,\"load <- main\"\r\n"
                        "3000,30,\"keep\",\"shop\",\"\",8,\"keep <- serve <- main\"\r\n");
    struct lh_weighing diff = change_of(&fleet);
    assert_contains(text_as("csv", diff), "stack\r\n2000,1000,3000,20,10,30,false,\"keep\"");
    assert_contains(text_as("csv", diff), "\r\n-700,700,0,-7,7,0,false,\"warm\"");
    diff.lacks_counts = true;
    assert_contains(text_as("csv", diff), "\r\n-700,700,0,,,,false,\"warm\"");
}

TEST(every_cell_of_csv_stays_text)
{
    static const char *const cases[][2] = {
        {"=1+1", "'=1+1"},         {"+A1", "'+A1"},     {"-[View draw]", "'-[View draw]"},
        {"@SUM(1)", "'@SUM(1)"},   {"  =A1", "'  =A1"}, {"\t=A1", "?=A1"},
        {"\uff1dA1", "'\uff1dA1"}, {"a;=A1", "a;'=A1"}, {"a\",=A1", "a\"\",=A1"},
        {"a\r\n@A1", "a??@A1"},    {"1e5", "'1e5"},     {"3rdparty/a.c", "3rdparty/a.c"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        const char *cell = test_text("\"%s\"", cases[i][1]);
        assert_string_equal(strchr(text_as("csv", named(cases[i][0])), '\n') + 1,
                            test_text("5,1,%s,%s,%s,,%s\r\n", cell, cell, cell, cell));
    }
}

TEST(a_cell_too_long_for_a_spreadsheet_is_cut_between_characters)
{
    const char *csv = text_as("csv", named(test_text("%29999s\u00e9=A1%9000s", "x", "y")));
    assert_int_equal(count_of(csv, "x\u00e9...\""), 4);
    assert_contains(notes, "Cut 1 stack ");
}

TEST(umdh_has_its_layout_and_both_sides_are_read_back)
{
    add_shop();
    const char *text = text_as("umdh", change_of(&fleet));
    assert_contains(text, "+    2000 (   3000 -   1000)     30 allocs\tBackTrace00001\r\n"
                          "+      20 (     30 -     10)\tBackTrace00001\tallocations\r\n\r\n"
                          "\tshop!keep+0\r\n\t<no module>!serve+0\r\n");
    assert_contains(text, "-     700 (      0 -    700)      0 allocs");
    assert_contains(text, "Total increase ==   1300 requested +      0 overhead =   1300\r\n");
    AUTO_FLEET(read);
    assert_ok(read_text(text, dated, &read, NULL));
    const char *wanted = text_as("folded", change_of(&fleet));
    assert_string_equal(text_as("folded", change_of(&read)), wanted);
    assert_string_equal(strstr(text_as("umdh", change_of(&read)), "\r\n+"), strstr(text, "\r\n+"));
}

TEST(a_name_cannot_forge_a_record_of_umdh)
{
    static const char *const names[] = {"+ 9 ( 9 - 0) 1 allocs BackTrace2",
                                        "f\r\n+ 9 ( 9 - 0) 1 allocs BackTrace2\r\n\tm!g+0",
                                        "// a",
                                        "Total increase == 9",
                                        " f",
                                        "C:\\>"};
    for (size_t i = 0; i < LH_COUNT(names); i++) {
        AUTO_FLEET(read);
        assert_ok(read_text(text_as("umdh", named(names[i])), dated, &read, NULL));
        struct lh_weighing weighing = latest_of(&read);
        assert_int_equal(weighing.stacks.count, 1);
        assert_int_equal(weighing.stacks.items->after.bytes, 5);
        assert_int_equal(weighing.stacks.items->stack->depth, 1);
    }
}

TEST(pprof_is_read_back_with_its_counts_lines_and_modules)
{
    add_shop();
    AUTO_FLEET(read);
    assert_ok(read_bytes(bytes_as("pprof", latest_of(&fleet)), dated, &read, NULL));
    assert_string_equal(text_as("csv", latest_of(&read)), text_as("csv", latest_of(&fleet)));
    assert_int_equal(latest_of(&read).after_unix_ms, EPOCH_UNIX_MS + 20000);
}

TEST(a_frame_with_no_name_is_read_back_as_its_module_and_offset)
{
    fixture_process(&fleet, "n1", 7);
    HOLD(&fleet, 10, {"?10+4@libz.so;main", 30, 1}, {"?20+4@libz.so;main", 40, 1});
    static const char *const names[] = {"umdh", "pprof"};
    for (size_t i = 0; i < LH_COUNT(names); i++) {
        AUTO_FLEET(read);
        assert_ok(read_bytes(bytes_as(names[i], latest_of(&fleet)), dated, &read, NULL));
        assert_int_equal(count_of(notes, "-addresses"), i);
        assert_string_equal(text_as("folded", latest_of(&read)),
                            "main;libz.so+0x14 30\nmain;libz.so+0x24 40\n");
    }
}

TEST(stacks_through_a_stripped_library_match_those_of_their_pprof)
{
    struct lh_frame frames[] = {{.module = "libz.so",
                                 .module_id = "0123456789abcdef0123456789abcdef01234567",
                                 .offset = 0x14,
                                 .function_start = 0x10,
                                 .has_offset = true},
                                {.function = "main"}};
    assert_true(lh_map_put(&fleet.stacks, 1, &(struct lh_stack){frames, 2, false}));
    fixture_snapshot(&fleet, fixture_process(&fleet, "n1", 7), 10,
                     &(struct lh_row){.stack = 1, .live_bytes = 30, .live_count = 1}, 1);
    AUTO_FLEET(read);
    assert_ok(read_bytes(bytes_as("pprof", latest_of(&fleet)), dated, &read, NULL));
    Lh__DiffReply *diff;
    assert_ok(
        diff_between(test_arena(), &fleet, &read, &(Lh__DiffQuery)LH__DIFF_QUERY__INIT, &diff));
    assert_int_equal(diff->after_bytes, 30);
    assert_int_equal(diff->n_stacks, 0);
}

TEST(a_flame_graph_shares_callers_and_is_as_wide_as_its_bytes)
{
    add_shop();
    struct lh_weighing weighing = latest_of(&fleet);
    struct flame_layout layout;
    assert_ok(flame_lay_out(test_arena(), &weighing, &layout));
    const char *boxes = "";
    for (size_t i = 1; i < layout.boxes.count; i++) {
        const struct flame_box *box = &layout.boxes.items[i];
        boxes = test_text("%s%s %u %.1f %.1f; ", boxes, box->frame->function, box->row, box->left,
                          box->width);
    }
    assert_string_equal(boxes, "main 1 0.0 1180.0; load 2 0.0 737.5; serve 2 737.5 442.5; "
                               "keep 3 737.5 442.5; ");
    const char *svg = text_as("svg", weighing);
    assert_contains(svg, ">Live heap of shop, pid 7 on n1<");
    assert_contains(svg, "<title>keep in shop\n2.9 KiB in 30 allocations, 37.5%</title>");
    assert_contains(svg, ">keep (2.9 KiB)</text>");
    assert_lacks(svg, "script");
}

/// How much more red than blue the box is whose tooltip begins so.
static long redness_of(const char *svg, const char *tooltip)
{
    assert_contains(svg, test_text("<title>%s", tooltip));
    const char *fill = strstr(strstr(svg, test_text("<title>%s", tooltip)), "fill=\"#");
    long colour = strtol(fill + strlen("fill=\"#"), NULL, 16);
    return (colour >> 16) - (colour & 255);
}

TEST(a_flame_graph_of_a_diff_is_red_for_growth_blue_for_a_fall_and_grey_for_noise)
{
    add_shop();
    struct lh_weighing diff = change_of(&fleet);
    const char *svg = text_as("svg", diff);
    assert_true(redness_of(svg, "keep in shop\n+2.0 KiB, from 1.0 KiB to 2.9 KiB<") > 100);
    assert_true(redness_of(svg, "warm\n-700 B") < -100);
    assert_lacks(svg, "load");
    diff.stacks.items[0].is_noise = true;
    svg = text_as("svg", diff);
    assert_true(labs(redness_of(
                    svg, "keep in shop\n+2.0 KiB, from 1.0 KiB to 2.9 KiB, within noise")) < 10);
}

TEST(names_stay_text_in_a_flame_graph)
{
    const char *svg = text_as("svg", named("</text><a>&x;]]>\x01\xff\xef\xbf\xbf"));
    assert_lacks(svg, "<a>");
    assert_int_equal(count_of(svg, "&lt;/text&gt;&lt;a&gt;&amp;x;]]&gt;???"), 4);
    assert_contains(text_as("svg", named("Cache<int, long>::put(int const&)")),
                    ">Cache::put (5 B)<");
    assert_contains(text_as("svg", named(test_text("%0200d::Cache::put", 1))), ">Cache::put<");
}

TEST(a_flame_graph_of_many_deep_stacks_is_bounded_and_keeps_what_is_large)
{
    enum { STACKS = 20000, DEPTH = 24 };
    struct holding *holdings = LH_NEW(&fleet.arena, struct holding, STACKS + 1);
    assert_non_null(holdings);
    for (int i = 0; i < STACKS; i++) {
        LH_AUTO(lh_buffer_deinit) struct lh_buffer frames = {0};
        lh_buffer_printf(&frames, "leaf%d;", i);
        for (int depth = 0; depth < (i ? DEPTH : 2 * FLAME_MOST_ROWS); depth++)
            lh_buffer_printf(&frames, "step%d;", i % 1000);
        holdings[i] = (struct holding){test_text("%smain", lh_buffer_text(&frames)),
                                       i ? 1000 + i % 1000 : 1000000, 1};
    }
    fixture_process(&fleet, "n1", 7);
    fixture_holdings(&fleet, 10, holdings);
    const char *svg = text_as("svg", latest_of(&fleet));
    assert_in_range(count_of(svg, "<g>"), FLAME_MOST_ROWS, FLAME_MOST_BOXES);
    assert_true(strlen(svg) < LH_MIB);
    assert_contains(svg, ">step0");
    assert_contains(svg, " narrower (");
    assert_contains(notes, "of the width are merged");
    assert_contains(notes, "cut at 128 rows");
}

static struct lh_error *weigh_leak(void *weighing, const struct lead *lead)
{
    if (lead->finding->verdict != LH__VERDICT__LEAK)
        return NULL;
    return weigh_finding(test_arena(), lead, lead->finding->id, weighing);
}

TEST(a_finding_has_its_own_stacks_and_its_lines_show_the_same_leak)
{
    struct world world = {
        .nodes = 3, .snapshots = 8, .window_s = 36000, .youngest_s = 3600, .oldest_s = 7200};
    SIMULATE(&fleet, 1, world, {"keep;get;main", LEAKS, 0.01}, {"keep;post;main", LEAKS, 0.01},
             {"load;main", START_UP, 2000});
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    query.select = &everything;
    Lh__LeaksReply *leaks;
    struct lh_weighing weighing = {0};
    assert_ok(leaks_judge_observed(test_arena(), &fleet, &query,
                                   (struct leaks_observer){weigh_leak, &weighing}, &leaks));
    const Lh__Finding *finding = finding_through(leaks, "keep");
    assert_int_equal(weighing.stacks.count, 2);
    assert_int_equal(weighing.stacks.items[0].after.bytes + weighing.stacks.items[1].after.bytes,
                     finding->live_bytes);
    assert_string_equal(weighing.subject,
                        test_text("finding %s in shop, 3 processes", finding->id));

    const char *lines = text_as("lines", weighing);
    assert_lacks(lines, "load");
    AUTO_FLEET(read);
    assert_ok(read_text(lines, dated, &read, NULL));
    assert_true(has_verdict(judge(&read), "keep", LH__VERDICT__LEAK));
}

TEST(the_lines_of_a_diff_are_its_two_ends)
{
    add_shop();
    HOLD(&fleet, 30, {"load;main", 4000, 1});
    const char *lines = text_as("lines", change_of(&fleet));
    assert_int_equal(count_of(lines, "\n"), 2);
    AUTO_FLEET(read);
    assert_ok(read_text(lines, dated, &read, NULL));
    assert_string_equal(text_as("csv", change_of(&read)), text_as("csv", change_of(&fleet)));
}

#define WITH_A_FLEET(test) cmocka_unit_test_teardown(test, clear_fleet)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_A_FLEET(a_format_is_found_by_its_name_or_ending),
        WITH_A_FLEET(nothing_is_written_of_a_kind_that_is_not_there_and_the_note_names_one_that_is),
        WITH_A_FLEET(folded_stacks_are_outermost_first_and_each_is_written_once),
        WITH_A_FLEET(a_folded_diff_has_both_sides_and_says_so),
        WITH_A_FLEET(a_name_cannot_forge_a_folded_frame_figure_or_line),
        WITH_A_FLEET(csv_has_a_row_for_each_stack),
        WITH_A_FLEET(every_cell_of_csv_stays_text),
        WITH_A_FLEET(a_cell_too_long_for_a_spreadsheet_is_cut_between_characters),
        WITH_A_FLEET(umdh_has_its_layout_and_both_sides_are_read_back),
        WITH_A_FLEET(a_name_cannot_forge_a_record_of_umdh),
        WITH_A_FLEET(pprof_is_read_back_with_its_counts_lines_and_modules),
        WITH_A_FLEET(a_frame_with_no_name_is_read_back_as_its_module_and_offset),
        WITH_A_FLEET(stacks_through_a_stripped_library_match_those_of_their_pprof),
        WITH_A_FLEET(a_flame_graph_shares_callers_and_is_as_wide_as_its_bytes),
        WITH_A_FLEET(a_flame_graph_of_a_diff_is_red_for_growth_blue_for_a_fall_and_grey_for_noise),
        WITH_A_FLEET(names_stay_text_in_a_flame_graph),
        WITH_A_FLEET(a_flame_graph_of_many_deep_stacks_is_bounded_and_keeps_what_is_large),
        WITH_A_FLEET(a_finding_has_its_own_stacks_and_its_lines_show_the_same_leak),
        WITH_A_FLEET(the_lines_of_a_diff_are_its_two_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
