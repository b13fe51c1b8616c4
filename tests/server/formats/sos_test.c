#include "tests/server/formats/heap_text.h"

#define HEADING "Statistics:\n      MT    Count    TotalSize Class Name\n"
#define TABLE(count, bytes) HEADING "79330a00 " count " " bytes " Cart\nTotal " count " objects\n"

TEST(a_type_is_a_managed_stack_and_free_is_none)
{
    const char *text = "0:000> !dumpheap -stat\ntotal 17 objects\n" HEADING
                       "79330a00        2           48 List`1[[System.Type, mscorlib]]\n"
                       "  1550a8        5          100      Free\n"
                       "79330b00        4          200 <Unloaded Type>\n"
                       "79330c00        6          300 <Unloaded Type>\n"
                       "Total 17 objects\n"
                       "large objects\n Address       MT     Size\n"
                       "05a31000 00155008  1600000 Free\n"
                       "Fragmented blocks larger than 0.5 MB:\n"
                       "05a32000      700 12000000 System.String\n";
    assert_heaps(text, "500/10 !<Unloaded Type>; 48/2 !List`1[[System.Type, mscorlib]]");
    struct heap_file file = heap_file_read(text, (struct hints){.time_unix_ms = 1000});
    assert_int_equal(file.fleet->processes.items->snapshots.items->rows->kind, LH__KIND__MANAGED);
    assert_string_equal(file.warnings, "");
}

TEST(digits_may_be_grouped_as_in_any_culture)
{
    static const char *const marks[] = {",",      ".",      "'",      " ",   "?",
                                        "\u00a0", "\u202f", "\u2019", "\xa0"};
    for (size_t i = 0; i < LH_COUNT(marks); i++) {
        const char *count = test_text("5%s041", marks[i]);
        assert_heaps(test_text(TABLE("%s", "2%s120%s470"), count, marks[i], marks[i], count),
                     "2120470/5041 !Cart");
    }
    assert_heaps(TABLE("1,00,000", "1,23,45,678"), "12345678/100000 !Cart");
}

TEST(columns_tell_a_count_from_a_size_where_spaces_group_digits)
{
    assert_heaps(HEADING "79330a00    1 234 567 890 Cart\nTotal 1 234 objects, 567 890 bytes\n",
                 "567890/1234 !Cart");
    assert_heaps(HEADING "79330a00        1 234 567 890 Cart\nTotal 1 objects\n",
                 "234567890/1 !Cart");
    assert_refused(HEADING "79330a00 1 234 567 890 Cart\n", "line 3: spaces group the digits");
}

TEST(a_list_of_objects_is_not_a_table)
{
    assert_heaps(
        "> dumpheap\n Address       MT     Size\n02a11000 100 1200 Free\n" TABLE("1", "24"),
        "24/1 !Cart");
}

TEST(a_pasted_tail_is_read_with_a_warning)
{
    const char *text = "...\n79330a00 2 48 Cart\n[...]\n79330b00 3 96 Item\nTotal 1,000 objects";
    assert_heaps(text, "96/3 !Item; 48/2 !Cart");
    assert_contains(heap_file_read(text, (struct hints){0}).warnings,
                    "line 5 is partial: it has 5 of 1,000 objects");
}

TEST(tables_are_snapshots_in_their_order)
{
    assert_heaps(TABLE("2", "48") TABLE("1", "24") TABLE("3", "72"),
                 "48/2 !Cart | 24/1 !Cart | 72/3 !Cart");
}

TEST(the_debugger_may_give_the_times)
{
    const char *text = "Debug session time: Sun Mar  1 16:00:00.250 2026 (UTC + 2:00)\n" TABLE(
        "1", "24") "Debug session time: Sun Mar  1 10:00:00.000 2026 (GMT-5)\n" TABLE("2", "48");
    const struct lh_snapshot *both =
        heap_file_read(text, (struct hints){0}).fleet->processes.items->snapshots.items;
    assert_int_equal(both[0].time_unix_ms, 1772373600250);
    assert_int_equal(both[1].time_unix_ms, 1772377200000);
}

TEST(tables_of_other_commands_and_of_filters_give_way)
{
    const char *filtered = "0:000> !DumpHeap -type Cart\n" TABLE("2", "48");
    const char *text = test_text(
        "0:000> !gchandles\n" TABLE("3", "72") "0:000> !dumpheap -stat\n" TABLE("1", "24") "%s",
        filtered);
    assert_heaps(text, "24/1 !Cart");
    assert_contains(heap_file_read(text, (struct hints){0}).warnings, "left out 2 tables");
    assert_contains(heap_file_read(filtered, (struct hints){0}).warnings, "given a filter");
    assert_refused("0:000> !finalizequeue\n" TABLE("1", "24"), "no table from dumpheap");
}

TEST(damage_is_refused_by_line)
{
    assert_refused(HEADING "79330a00 2 48 Cart\n", "line 3: the table is cut short");
    assert_refused(HEADING "79330a00 2 48\nTotal 2 objects\n", "line 3: expected a row");
    assert_refused(TABLE("2", "4,80"), "line 3: expected a row");
    assert_refused(TABLE("2", "99999999999999999999"), "line 3: expected a row");
    assert_refused(HEADING "79330a00 2 48 Cart\nTotal 1 objects\n", "line 4: the rows have 2");
    assert_refused("Debug session time: soon\n" TABLE("1", "24"), "line 1: the time must be");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_type_is_a_managed_stack_and_free_is_none),
        cmocka_unit_test(digits_may_be_grouped_as_in_any_culture),
        cmocka_unit_test(columns_tell_a_count_from_a_size_where_spaces_group_digits),
        cmocka_unit_test(a_list_of_objects_is_not_a_table),
        cmocka_unit_test(a_pasted_tail_is_read_with_a_warning),
        cmocka_unit_test(tables_are_snapshots_in_their_order),
        cmocka_unit_test(the_debugger_may_give_the_times),
        cmocka_unit_test(tables_of_other_commands_and_of_filters_give_way),
        cmocka_unit_test(damage_is_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
