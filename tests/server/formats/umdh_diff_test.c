#include "tests/server/formats/heap_text.h"

#define ONE_WITH(frames)                                                                           \
    "7FF700000000-7FF70000FFFF DBGHELP: the shop - private symbols & lines\n"                      \
    "        C:\\Symbols\\shop.pdb\n"                                                              \
    "+ 8 ( 8 - 0) 1 allocs\tBackTrace7\n+ 1 ( 1 - 0)\tBackTrace7\tallocations\n\n" frames          \
    "\nTotal increase == 8 requested + 1 overhead = 9\n"
#define EITHER "+ 20 ( 30 - 10) 3 allocs BackTrace7\nTotal increase == 20\n"

TEST(the_sides_become_two_snapshots)
{
    const char *text = "// + BYTES_DELTA (NEW_BYTES - OLD_BYTES) NEW_COUNT allocs BackTrace ID\n"
                       "+  950 ( 1000 -  50)  20 allocs\tBackTraceA1\n"
                       "+   19 (   20 -   1)\tBackTraceA1\tallocations\n\n\tshop!grow+1A\n\n"
                       "-  300 (    0 - 300)   0 allocs\tBackTraceB2\n"
                       "-    3 (    0 -   3)\tBackTraceB2\tallocations\n\n\tshop!shrink+2\n\n"
                       "Total increase == 650 requested + 50 overhead = 700\n";
    assert_heaps(text, "300/3 shop!shrink+2; 50/1 shop!grow+1a | 1000/20 shop!grow+1a");
    struct heap_file file = heap_file_read(text, (struct hints){0});
    assert_contains(file.warnings, "may not be the whole heap");
    assert_lacks(file.warnings, "missing");
}

TEST(the_older_layout_has_no_old_count)
{
    assert_heaps("  + 1f ( 3f - 20) a allocs BackTrace00B5 \n  Total increase == 1f \n",
                 "32/0 !BackTraceB5 | 63/10 !BackTraceB5");
}

TEST(the_radix_is_the_one_in_which_the_figures_add_up)
{
    assert_heaps("+ 8 ( 10 - 8) 1 allocs BackTrace7\nTotal increase == 8\n",
                 "8/0 !BackTrace7 | 16/1 !BackTrace7");
    assert_heaps("- 2 ( 8 - 10) 1 allocs BackTrace7\nTotal decrease == 2\n",
                 "10/0 !BackTrace7 | 8/1 !BackTrace7");
    assert_heaps("+ 18 ( 18 - 0) 1 allocs BackTrace7\n"
                 "Total increase == 18 requested + 8 overhead = 20\n",
                 " | 24/1 !BackTrace7");
    assert_heaps("+ 18 ( 18 - 0) 1 allocs BackTrace7\n+ 8 ( 8 - 0) 1 allocs BackTrace8\n"
                 "Total increase == 26\n",
                 " | 18/1 !BackTrace7; 8/1 !BackTrace8");
    assert_heaps("// Sizes and counts are decimal.\n" EITHER,
                 "10/0 !BackTrace7 | 30/3 !BackTrace7");
}

TEST(figures_that_suit_both_need_the_flag)
{
    assert_refused(EITHER, "--radix");
    assert_contains(heap_file_read(EITHER, (struct hints){.radix = 16}).heaps, "| 48/3");
    assert_contains(heap_file_read(EITHER, (struct hints){.radix = 10}).heaps, "| 30/3");
    assert_contains(
        heap_file_error("+ a ( a - 0) 1 allocs BackTrace7\n", (struct hints){.radix = 10}),
        "line 1: the figures do not add up with --radix 10");
}

TEST(a_comparison_may_find_no_change)
{
    assert_heaps("Total decrease == 0 requested + 0 overhead = 0\n", " | ");
}

TEST(frames_give_their_module_function_and_place)
{
    assert_heaps(
        ONE_WITH("\tshop!Cart<a, b>::operator++3B (c:\\src (x86)\\c++\\cart, old.cxx, 348)\n"
                 "\tshop!<lambda_1>::operator()+00000274\n"
                 "\tshop!operator+\n"
                 "\tthe shop!???+0 : 7FF700000120\n"
                 "\t<no module>!???+0 : 7FFFAC14E1A6\n"),
        " | 8/1 shop!Cart<a, b>::operator++3b@c:/src (x86)/c++/cart, old.cxx:348 "
        "shop!<lambda_1>::operator()+274 shop!operator+ the shop!+120 !+7fffac14e1a6");
}

TEST(the_first_module_is_the_service)
{
    struct heap_file file = heap_file_read(ONE_WITH(""), (struct hints){0});
    assert_string_equal(file.fleet->processes.items->service, "the shop");
}

TEST(missing_records_are_warned_of)
{
    const char *text = "+ a ( a - 0) 1 allocs BackTrace7\nTotal increase == 1a\n";
    assert_contains(heap_file_read(text, (struct hints){0}).warnings, "some are missing");
}

TEST(a_comparison_that_is_cut_anywhere_is_refused)
{
    const char *whole = ONE_WITH("\tshop!main+1\n");
    for (const char *end = strstr(whole, "BackTrace7\n") + strlen("BackTrace7"); end[1]; end++)
        assert_refused(test_text("%.*s", (int)(end - whole), whole), "line ");
}

TEST(damage_is_refused_by_line)
{
    assert_refused("+ 5 ( 9 - 1) 1 allocs BackTrace7\n", "line 1: the figures do not add up");
    assert_refused(ONE_WITH("+ 8 ( 8 - ) 1 allocs BackTrace9\n"), "line 6: expected a frame");
    assert_refused(ONE_WITH("+ 1 ( 1 - 0) BackTrace9 allocations\n"), "line 6: these counts");
    assert_refused(ONE_WITH("") ONE_WITH(""), "line 10: a second comparison");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sides_become_two_snapshots),
        cmocka_unit_test(the_older_layout_has_no_old_count),
        cmocka_unit_test(the_radix_is_the_one_in_which_the_figures_add_up),
        cmocka_unit_test(figures_that_suit_both_need_the_flag),
        cmocka_unit_test(a_comparison_may_find_no_change),
        cmocka_unit_test(frames_give_their_module_function_and_place),
        cmocka_unit_test(the_first_module_is_the_service),
        cmocka_unit_test(missing_records_are_warned_of),
        cmocka_unit_test(a_comparison_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(damage_is_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
