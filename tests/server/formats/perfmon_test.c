#include "base/calendar.h"
#include "server/formats/counter_logs.h"
#include "tests/support/check.h"
#include "tests/support/format_text.h"

// In these fixtures ` stands for a quote and ~ for a backslash.
#define UTC "`(PDH-CSV 4.0) (Coordinated Universal Time)(0)`"
#define OF(instance, counter) ",`~~H~Process(" instance ")~" counter "`"
#define PRIVATE(instance) OF(instance, "Private Bytes")
#define CLR(instance, counter) ",`~~H~.NET CLR Memory(" instance ")~" counter "`"
#define MEMORY(counter) ",`~~H~Memory~" counter "`"
#define AT(minute) "\n`03/21/2026 10:" minute ":00.000`,"

static struct lh_fleet fleet;
static struct hints hints;
static const char *warnings;

static char *spelled(const char *fixture)
{
    char *text = test_text("%s", fixture);
    for (char *at = text; *at; at++)
        *at = (char)(*at == '`' ? '"' : *at == '~' ? '\\' : *at);
    return text;
}

/// Each use of `hints` is for one call.
static struct lh_error *read_files(const char *const *fixtures)
{
    struct hints given = hints;
    hints = (struct hints){0};
    lh_fleet_deinit(&fleet);
    for (; *fixtures; fixtures++)
        LH_TRY(read_text(spelled(*fixtures), given, &fleet, &warnings));
    return counter_logs_join(&fleet);
}

#define READ(...) read_files((const char *[]){__VA_ARGS__, NULL})

static void add_values(struct lh_buffer *out, const struct lh_counters *counters)
{
    for (size_t i = 0; i < counters->series.count; i++) {
        const struct lh_series *series = &counters->series.items[i];
        lh_buffer_printf(out, " %s", lh_counter_name(series->counter) ?: series->name);
        for (size_t j = 0; j < series->points.count; j++)
            lh_buffer_printf(out, "%c%.15g", j ? ',' : '=', series->points.items[j].value);
    }
    lh_buffer_printf(out, "\n");
}

/// A line for each process and node.
static void assert_fleet(const char *wanted)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    for (size_t i = 0; i < fleet.processes.count; i++) {
        const struct lh_history *process = &fleet.processes.items[i];
        lh_buffer_printf(&out, "%s/%s/%d%s%s", process->node ?: "", process->service,
                         (int)process->pid, process->started_unix_ms ? " started" : "",
                         process->ended ? " ended" : "");
        add_values(&out, &process->counters);
    }
    for (size_t i = 0; i < fleet.nodes.count; i++) {
        lh_buffer_printf(&out, "%s", fleet.nodes.items[i].name ?: "");
        add_values(&out, &fleet.nodes.items[i].counters);
    }
    assert_string_equal(lh_buffer_text(&out), spelled(wanted));
}

static const struct lh_series *first_series(void)
{
    assert_true(fleet.processes.count);
    return fleet.processes.items->counters.series.items;
}

static void assert_time(size_t row, const char *wanted)
{
    assert_string_equal(lh_format_rfc3339(first_series()->points.items[row].time_unix_ms).text,
                        wanted);
}

TEST(a_log_gives_our_counters_under_its_headings)
{
    assert_ok(READ("`(PDH-CSV 4.0) (India Standard Time)(-330)`" PRIVATE("shop") OF(
        "shop", "Handle Count") OF("shop", "% Processor Time") PRIVATE("_Total") PRIVATE("Idle")
                       MEMORY("Pool Nonpaged Bytes") ",`Made by me, for you`\r" AT(
                           "00") "`4096`,`7`,` `,`9`,`1`,`50`,` `\r" AT("01") "`8.192e+003`,` "
                                                                              "`,`6.5e-005`,`9`,`1`"
                                                                              ",`60`,` `"));
    assert_fleet("H/shop/0 private_bytes=4096,8192 open_files=7\n"
                 "H node_nonpaged_pool_bytes=50,60\n");
    assert_string_equal(first_series()->name, "\\\\H\\Process(shop)\\Private Bytes");
    assert_time(0, "2026-03-21T04:30:00Z");
    assert_string_equal(warnings, "");
}

TEST(units_and_rates_are_converted_unless_wanted_as_written)
{
    const char *log =
        UTC MEMORY("Available MBytes") MEMORY("Available KBytes") MEMORY("Page Faults/sec")
            PRIVATE("_Total") AT("00") "2,2049,,5" AT("01") "1,1025,0.5,6" AT("02") "1,1024,2,7";
    assert_ok(READ(log));
    assert_fleet("H available_bytes=2098176,1049600,1048576 node_page_faults=0,120\n");
    hints.as_written = true;
    assert_ok(READ(log));
    assert_fleet("H ~~H~Memory~Available MBytes=2,1,1 ~~H~Memory~Available KBytes=2049,1025,1024 "
                 "~~H~Process(_Total)~Private Bytes=5,6,7 ~~H~Memory~Page Faults/sec=0.5,2\n");
}

TEST(what_typeperf_prints_is_read_as_utc_with_a_warning)
{
    assert_ok(
        READ("C:~>typeperf `~Process(a)~Private Bytes`,`~Memory~Cache Bytes`\n\n"
             "`(PDH-CSV 4.0)`" PRIVATE("a") AT("00") "`5.000000`" AT(
                 "01") "`-1`\n"
                       "Exiting, please wait...\nThe command completed successfully.\n\nC:~>"));
    assert_fleet("H/a/0 private_bytes=5\n");
    assert_contains(warnings, "--zone");
    assert_ok(READ("`(Pdh Csv 4.0) (Z)( 120)`" PRIVATE("a") AT("00") "5"));
    assert_time(0, "2026-03-21T10:00:00Z");
    assert_contains(warnings, "--zone");
    assert_ok(READ("`(PDH-CSV 4.0) (Z)(\u2212120)`" PRIVATE("a") AT("00") "5"));
    assert_time(0, "2026-03-21T08:00:00Z");
    hints.zone = &(struct lh_zone){.first_offset_s = 3 * 3600};
    assert_ok(READ("`(PDH-CSV 4.0) (RTZ 2 (`" PRIVATE("a") AT("00") "5"));
    assert_time(0, "2026-03-21T07:00:00Z");
    assert_string_equal(warnings, "");
}

TEST(instances_may_hold_anything_and_hosts_stay_apart)
{
    assert_ok(READ(UTC PRIVATE(
        "a, (b)~c`d") ",`~~G~Process(a)~Private Bytes`"
                      ",`~Process V2(a:77)~Private Bytes`,`A description\nof two lines`" AT(
                          "00") "1,2,3"));
    assert_fleet("/a/77 private_bytes=3\nG/a/0 private_bytes=2\nH/a, (b)~c`d/0 private_bytes=1\n");
}

static double value_of(char delimiter, const char *cell, const char *other)
{
    hints.as_written = true;
    assert_ok(READ(test_text(" (PDH-CSV 4.0) (X)(0) %c ~~H~Process(a)~Private Bytes %c ~~H~A~B\n"
                             " 03/21/2026 10:00:00 %c %s %c %s",
                             delimiter, delimiter, delimiter, cell, delimiter, other)));
    return first_series()->points.items->value;
}

TEST(numbers_may_have_decimal_commas_and_marks_between_thousands)
{
    static const struct {
        char delimiter;
        const char *cell, *other;
        double value;
    } cases[] = {
        {';', "1.234.567", "", 1234567},
        {';', "1.234,5", "", 1234.5},
        {';', "1 234 567", "", 1234567},
        {';',
         "1\xc2\xa0"
         "234",
         "", 1234},
        {';', "1.234", "0,5", 1234},
        {';', "2,5E+10", "", 2.5e10},
        {';', "1.234", "", 1234},
        {',', "`1,234`", "", 1234},
        {',', "`12,34,567`", "", 1234567},
        {'\t', "123.000", "0.5", 123},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        double value = value_of(cases[i].delimiter, cases[i].cell, cases[i].other);
        if (value != cases[i].value)
            fail_msg("%s is read as %g", cases[i].cell, value);
        assert_string_equal(warnings, "");
    }
    value_of(';', "1", "1,234");
    assert_contains(warnings, "'1,234' in line 2 is read as 1.234; --decimal");
    hints.decimal_mark = '.';
    value_of(';', "1", "1,234");
    assert_fleet("H/a/0 private_bytes=1\nH ~~H~A~B=1234\n");
}

static struct lh_error *read_times(const char *first, const char *second)
{
    return READ(test_text(UTC PRIVATE("a") "\n`%s`,1\n`%s`,2", first, second));
}

TEST(times_may_be_as_spreadsheets_save_them)
{
    static const char *const times[] = {"2026-03-21 13:05:00",     "2026-03-21T15:05:00+02:00",
                                        "3/21/2026 1:05:00 PM",    "3/21/26 13:05",
                                        "2026/03/21 13:05:00.000", "21-Mar-2026 1:05 p. m.",
                                        "Mar 21, 2026 1:05 PM",    "46102.545138889"};
    for (size_t i = 0; i < LH_COUNT(times); i++) {
        assert_ok(read_times("3/21/2026 12:00:01 AM", times[i]));
        assert_time(0, "2026-03-21T00:00:01Z");
        assert_time(1, "2026-03-21T13:05:00Z");
        assert_string_equal(warnings, "");
    }
    assert_fails(read_times("18:41.5", "18:42.5"), LH_MALFORMED,
                 "line 2: the time '18:41.5' has no date: a spreadsheet");
    assert_fails(read_times("3/21/2026 7:51", "3/21/2026 7:51"), LH_MALFORMED,
                 "line 3: the time '3/21/2026 7:51' is also that of the row before");
    assert_fails(read_times("02/30/2026 7:51", ""), LH_MALFORMED, "not on the calendar");
}

TEST(the_month_comes_first_unless_the_dates_or_the_user_say_otherwise)
{
    assert_ok(read_times("03/04/2026 10:00:00.000", "03/04/2026 10:01:00.000"));
    assert_time(0, "2026-03-04T10:00:00Z");
    assert_string_equal(warnings, "");
    assert_ok(read_times("3/4/2026 10:00", "3/4/2026 10:01"));
    assert_time(0, "2026-03-04T10:00:00Z");
    assert_contains(warnings, "--dates mdy or --dates dmy");
    hints.dates = DATES_DAY_FIRST;
    assert_ok(read_times("3/4/2026 10:00", "3/4/2026 10:01"));
    assert_time(0, "2026-04-03T10:00:00Z");
    assert_string_equal(warnings, "");
    for (int day = 3; day <= 12; day += 9) {
        assert_ok(read_times(test_text("%d.04.2026 23:59", day), test_text("%d.04.2026", day + 1)));
        assert_time(1, test_text("2026-04-%02dT00:00:00Z", day + 1));
        assert_contains(warnings, "only with the day first");
    }
    assert_fails(read_times("4/13/2026 1:00", "14/4/2026 1:00"), LH_MALFORMED, "another order");
    hints.dates = DATES_MONTH_FIRST;
    assert_fails(read_times("13/4/2026 1:00", ""), LH_MALFORMED, "that --dates gives");
}

TEST(the_hour_that_ends_summer_time_is_not_lost)
{
    assert_ok(READ(UTC PRIVATE("a") AT("20") "1" AT("40") "2" AT("00") "3" AT("20") "4"));
    assert_fleet("H/a/0 private_bytes=1,2,3,4\n");
    assert_time(3, "2026-03-21T11:20:00Z");
    assert_contains(warnings, "summer time");
}

TEST(known_names_show_the_code_page)
{
    static const char *const cases[][3] = {
        {"WINDOWS-1251", "Процесс(касса)~Байт исключительного пользования", "касса"},
        {"CP866", "Процесс(касса)~Байт исключительного пользования", "касса"},
        {"WINDOWS-1252", "Processus(café)~Octets privés", "café"},
        {"CP850", "Processus(café)~Octets privés", "café"},
        {"UTF-16LE", "Prozess(店)~Private Bytes", "店"},
        {"UTF-8", "Process(店)~Private Bytes", "店"},
        {"WINDOWS-1252", "Process(café)~Private Bytes", "café"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        const char *text = spelled(test_text(UTC ",`~~H~%s`" AT("00") "5", cases[i][1]));
        lh_fleet_deinit(&fleet);
        assert_ok(read_bytes(text_encoded(text, cases[i][0]), hints, &fleet, &warnings));
        assert_fleet(test_text("H/%s/0 private_bytes=5\nH\n", cases[i][2]));
        assert_int_equal(strstr(warnings, "--encoding") != NULL, i == LH_COUNT(cases) - 1);
    }
}

TEST(the_user_may_name_a_counter)
{
    const char *log = UTC ",`~~H~Prosessi(a)~Omat tavut`,`~~H~Muisti~Vapaat Mt`" AT("00") "5,1";
    assert_ok(READ(log));
    assert_fleet("");
    assert_contains(warnings, "--counter");
    char *names[] = {"private_bytes=omat tavut", "available_mbytes=\\Muisti\\Vapaat Mt",
                     "threads=tavut", "privat=x"};
    hints.counters = (lh_texts){.items = names, .count = 3};
    assert_ok(READ(log));
    assert_fleet("H/a/0 private_bytes=5\nH available_bytes=1048576\n");
    assert_string_equal(warnings, "no column suits --counter threads=tavut\n");
    hints.counters = (lh_texts){.items = names, .count = 4};
    assert_fails(READ(log), LH_USAGE, "one of private_bytes, ");
}

TEST(a_pid_follows_its_process_through_renumbering_and_restarts)
{
    assert_ok(READ(UTC PRIVATE("a") PRIVATE("a#1") OF("a", "ID Process") OF("a#1", "ID Process") AT(
        "00") "10,20,1,2" AT("01") "21,0,2,0" AT("02") "22,5,2,3" AT("03") "23,6,2,4"));
    assert_fleet("H/a/1 ended private_bytes=10\nH/a/2 private_bytes=20,21,22,23\n"
                 "H/a/3 started ended private_bytes=5\nH/a/4 started private_bytes=6\n");
    assert_string_equal(warnings, "");
}

TEST(with_no_pid_gaps_sizes_and_ages_tell_processes_apart)
{
    assert_ok(READ(UTC PRIVATE("a") PRIVATE("a#1") PRIVATE("a#2")
                       AT("00") "10,500,90" AT("01") "11,91," AT("02") "12,92,7"));
    assert_fleet("H/a/0 private_bytes=10,11,12\nH/a#1/0 ended private_bytes=500\n"
                 "H/a#1/0 private_bytes=90,91,92\nH/a#2/0 started private_bytes=7\n");
    assert_contains(warnings, "ID Process");
    assert_ok(READ(UTC PRIVATE("a") OF("a", "Elapsed Time") AT("00") "9,900" AT("01") "2,30"));
    assert_fleet("H/a/0 ended private_bytes=9\nH/a/0 started private_bytes=2\n");
}

TEST(a_machine_that_does_not_answer_restarts_nothing)
{
    assert_ok(READ(UTC PRIVATE("a") MEMORY("Cache Bytes")
                       AT("00") "1,7" AT("01") "` `,` `" AT("02") "2,8"));
    assert_fleet("H/a/0 private_bytes=1,2\nH cache_bytes=7,8\n");
}

TEST(managed_counters_join_their_process_by_pid_or_else_by_name)
{
    assert_ok(READ(UTC PRIVATE("w") PRIVATE("w#1") OF("w", "ID Process") OF("w#1", "ID Process")
                       CLR("w", "# Bytes in all Heaps") CLR("w", "Process ID")
                           CLR("_Global_", "# Bytes in all Heaps")
                               AT("00") "10,20,1,2,0,0,9" AT("01") "11,21,1,2,7,2,9"));
    assert_fleet("H/w/1 private_bytes=10,11\n"
                 "H/w/2 private_bytes=20,21 managed_heap_at_gc_bytes=7\n");
    assert_string_equal(warnings, "");
    assert_ok(READ(UTC PRIVATE("w") PRIVATE("w#1") CLR("w#1", "Gen 2 heap size") AT("00") "1,2,3"));
    assert_fleet("H/w/0 private_bytes=1\nH/w#1/0 private_bytes=2 gen2_bytes=3\n");
    assert_contains(warnings, "matched to its processes by name");
}

TEST(files_of_one_machine_are_joined_in_any_order)
{
#define HEADER UTC PRIVATE("a") MEMORY("Page Faults/sec")
    const char *first = HEADER AT("00") "50,1" AT("01") "51,1";
    const char *second = HEADER AT("02") "52,1" AT("03") ",1" AT("04") "40,1";
    const char *third = HEADER AT("05") "41,1" AT("06") "42,1";
    const char *faults = "H node_page_faults=0,60,60,120,180,180,240\n";
    const char *old = "H/a/0 ended private_bytes=50,51,52\n";
    const char *young = "H/a/0 started private_bytes=40,41,42\n";
    assert_ok(READ(first, third, second, first));
    assert_fleet(test_text("%s%s%s", old, young, faults));
    assert_ok(READ(test_text("%s\n%s\n%s", first, second, third)));
    assert_fleet(test_text("%s%s%s", old, young, faults));
    assert_ok(READ(first, UTC OF("a", "Thread Count") AT("01") "3", UTC PRIVATE("a") AT("09") "5"));
    assert_fleet("H/a/0 ended private_bytes=50,51 threads=3\nH/a/0 private_bytes=5\n"
                 "H node_page_faults=0,60\n");
}

TEST(a_bad_row_is_refused_by_its_line)
{
    static const char *const cases[][2] = {
        {AT("01") "1", "line 3: the row is cut short: it has 2 cells of 3"},
        {AT("01") "`1`,`2", "line 3: the row is cut short"},
        {AT("01") "1,2,3", "line 3: the row has more cells"},
        {AT("01") "1,2 MB", "line 3: '2 MB' is not a value for \\\\H\\Process(b)\\Private Bytes"},
        {AT("01") "1,1.2.3", "line 3: '1.2.3' is not a value"},
        {AT("01") "1,1e999", "line 3: '1e999' is not a value"},
        {AT("01") "1,1e30", "line 3: 1e+30 is too large"},
        {"\nnoon,1,2", "line 3: the time 'noon' is not like"},
        {"\nOops" AT("01") "1,2", "line 4: rows go on after line 3"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_fails(
            READ(test_text("%s%s", UTC PRIVATE("a") PRIVATE("b") AT("00") "1,2", cases[i][0])),
            LH_MALFORMED, cases[i][1]);
    assert_fails(READ(UTC PRIVATE("a")), LH_MALFORMED, "no rows");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_gives_our_counters_under_its_headings),
        cmocka_unit_test(units_and_rates_are_converted_unless_wanted_as_written),
        cmocka_unit_test(what_typeperf_prints_is_read_as_utc_with_a_warning),
        cmocka_unit_test(instances_may_hold_anything_and_hosts_stay_apart),
        cmocka_unit_test(numbers_may_have_decimal_commas_and_marks_between_thousands),
        cmocka_unit_test(times_may_be_as_spreadsheets_save_them),
        cmocka_unit_test(the_month_comes_first_unless_the_dates_or_the_user_say_otherwise),
        cmocka_unit_test(the_hour_that_ends_summer_time_is_not_lost),
        cmocka_unit_test(known_names_show_the_code_page),
        cmocka_unit_test(the_user_may_name_a_counter),
        cmocka_unit_test(a_pid_follows_its_process_through_renumbering_and_restarts),
        cmocka_unit_test(with_no_pid_gaps_sizes_and_ages_tell_processes_apart),
        cmocka_unit_test(a_machine_that_does_not_answer_restarts_nothing),
        cmocka_unit_test(managed_counters_join_their_process_by_pid_or_else_by_name),
        cmocka_unit_test(files_of_one_machine_are_joined_in_any_order),
        cmocka_unit_test(a_bad_row_is_refused_by_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
