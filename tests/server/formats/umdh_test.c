#include "tests/server/formats/heap_text.h"

#define HEADER(time, pid)                                                                          \
    "// UMDH: version 10.0.1.1: Logtime 2026-03-01 " time " - Machine=WEB-1 - PID=" pid "\n"
#define MODULES                                                                                    \
    "//     Base Size Module\n"                                                                    \
    "//     77000000   180000 C:\\Windows\\ntdll.dll\n"                                            \
    "//       400000    10000 D:\\My Shop\\the shop.EXE\n"
#define START "*- - - Start of data for heap @ 10000 - - -\n"
#define END "*- - - End of data for heap @ 10000 - - -\n"
#define BLOCK "10 bytes + 8 at 10100 by BackTraceA1\n"
#define LOG(blocks) HEADER("14:00", "4211") MODULES START blocks END

TEST(blocks_are_added_by_stack_over_all_heaps)
{
    assert_heaps(HEADER("14:00", "4211") MODULES
                 "DBGHELP: ntdll - public symbols\n"
                 "     c:\\symbols\\ntdll.pdb\n" START
                 "REQUESTED bytes + OVERHEAD at ADDRESS by BackTraceID\n"
                 "     STACK if not already dumped.\n"
                 "*- - - Heap 10000 Hogs - - -\n"
                 "64 bytes + 1C at 10100 by BackTraceA1\n\t77000010\n\t400020\n\n"
                 "8 bytes + 8 at 10200 by BackTraceB2\n\t40FFFF\n\t410000\n" END START END START
                 "A bytes + 6 at 20100 by BackTraceA1\n" END "C:\\> exit\n",
                 "110/2 ntdll.dll!+10 the shop.EXE!+20; 8/1 the shop.EXE!+ffff !+410000");
}

TEST(the_header_names_the_process)
{
    struct heap_file file = heap_file_read(LOG(BLOCK), (struct hints){0});
    const struct lh_history *process = file.fleet->processes.items;
    assert_string_equal(process->service, "the shop");
    assert_string_equal(process->node, "WEB-1");
    assert_int_equal(process->pid, 4211);
    assert_int_equal(process->snapshots.items->time_unix_ms, 1772373600000);
    assert_int_equal(process->snapshots.items->sample_bytes, 1);
    assert_contains(file.warnings, "--zone");
}

TEST(addresses_may_have_64_bits)
{
    assert_heaps("//  7FFE82340000   1F0000 C:\\ntdll.dll\n"
                 "30 bytes + 30 at 206EDDA8BA0 by BackTraceEDD4EEA6\n\t7FFE82352933\n",
                 "48/1 ntdll.dll!+12933");
}

TEST(the_old_layout_has_totals_and_names)
{
    assert_heaps("UMDH: Logtime 2026-03-01 14:00 - Machine=WEB-1 - PID=7\n"
                 "*********** Heap 00270000 Information ***********\n"
                 "    Number Of Entries: 87\n"
                 "00000300 bytes in 0x10 allocations (@ 0x00000030) by: BackTrace00B53\n"
                 "    shop!operator new+0x0000000E\n"
                 "00000020 bytes in 0x1 allocations (@ 0x00000020) by: BackTrace00B53\n"
                 "    shop!operator new+0x0000000E\n",
                 "800/17 shop!operator new+e");
}

TEST(an_alias_is_not_part_of_the_stack)
{
    assert_heaps(LOG(BLOCK "\t400001\n\tAlias\n\t400002\n"
                           "8 bytes + 8 at 10200 by BackTraceB2\n\t400003\n"),
                 "16/1 the shop.EXE!+1; 8/1 the shop.EXE!+3");
}

TEST(ids_without_frames_stay_apart)
{
    assert_heaps(LOG(BLOCK BLOCK "8 bytes + 8 at 10200 by BackTraceB2\n"),
                 "32/2 !BackTraceA1; 8/1 !BackTraceB2");
}

TEST(frames_may_come_under_a_later_block)
{
    assert_heaps(LOG(BLOCK BLOCK "\t400001\n"), "32/2 the shop.EXE!+1");
}

TEST(blocks_keep_their_size_classes)
{
    assert_heaps(LOG(BLOCK "100000 bytes + 8 at 10200 by BackTraceA1\n"),
                 "1048576/1 !BackTraceA1; 16/1 !BackTraceA1");
}

TEST(a_stack_that_fills_the_trace_short_of_ntdll_is_cut)
{
    const char *frames = "";
    for (int i = 0; i < 31; i++)
        frames = test_text("%s\t400001\n", frames);
    assert_contains(heaps_of(test_text(LOG(BLOCK "%s\t400001\n"), frames)), "(cut)");
    assert_lacks(heaps_of(test_text(LOG(BLOCK "%s\t77000001\n"), frames)), "(cut)");
    assert_lacks(heaps_of(test_text(LOG(BLOCK "%s"), frames)), "(cut)");
}

TEST(joined_logs_are_snapshots_in_order_of_time)
{
    assert_heaps(HEADER("14:01", "4211") MODULES START BLOCK BLOCK END LOG(BLOCK),
                 "16/1 !BackTraceA1 | 32/2 !BackTraceA1");
}

TEST(a_log_that_is_cut_anywhere_is_refused)
{
    const char *whole = LOG(BLOCK "\t400001\n" BLOCK);
    for (const char *end = strstr(whole, "Logtime") + strlen("Logtime");
         end < strstr(whole, "End of data") + strlen("End of data"); end++)
        assert_refused(test_text("%.*s", (int)(end - whole), whole), "line ");
}

TEST(damage_is_refused_by_line)
{
    assert_refused(LOG(BLOCK "10 bytes + 8 at 10100 by\n"), "line 7: a block must be");
    assert_refused(LOG(BLOCK "\t40G001\n"), "line 7: expected a block");
    assert_refused(LOG("1O bytes + 8 at 10100 by BackTraceA1\n"), "line 6: expected a block");
    assert_refused(LOG("\t400001\n"), "line 6: expected a block");
    assert_refused(LOG(START), "line 6: a heap starts before");
    assert_refused(LOG("FFFFFFFFFFFFFFFF bytes + 8 at 1 by BackTrace1\n"), "line 6: a size");
    assert_refused(HEADER("25:00", "1") START END, "line 1: Logtime");
    assert_refused(HEADER("14:00", "x") START END, "line 1: PID");
    assert_refused(HEADER("14:00", "1") MODULES, "+ust");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_added_by_stack_over_all_heaps),
        cmocka_unit_test(the_header_names_the_process),
        cmocka_unit_test(addresses_may_have_64_bits),
        cmocka_unit_test(the_old_layout_has_totals_and_names),
        cmocka_unit_test(an_alias_is_not_part_of_the_stack),
        cmocka_unit_test(ids_without_frames_stay_apart),
        cmocka_unit_test(frames_may_come_under_a_later_block),
        cmocka_unit_test(blocks_keep_their_size_classes),
        cmocka_unit_test(a_stack_that_fills_the_trace_short_of_ntdll_is_cut),
        cmocka_unit_test(joined_logs_are_snapshots_in_order_of_time),
        cmocka_unit_test(a_log_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(damage_is_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
