#include "tests/server/schedules/times.h"

/// The next few runs by the zone's clocks, each followed by ';'.
static char *runs_of(const char *cron, const char *zone, const char *after, int count)
{
    struct timetable timetable = timetable_of(cron, zone);
    char *runs = "";
    for (int64_t unix_ms = at(after); count--;) {
        unix_ms = cron_next(&timetable.cron, &timetable.zone, unix_ms);
        runs = test_text("%s%s;", runs, lh_zone_format(&timetable.zone, unix_ms).text);
    }
    return runs;
}

TEST(each_kind_of_field_names_the_right_times)
{
    // The first of January 2026 is a Thursday.
    static const char *const cases[][2] = {
        {"*/20 * * * *", "2026-01-01 00:20;2026-01-01 00:40;2026-01-01 01:00;"},
        {" 5,10-30/20\t9 * * * ", "2026-01-01 09:05;2026-01-01 09:10;2026-01-01 09:30;"},
        {"0 5/12 * * *", "2026-01-01 05:00;2026-01-01 17:00;2026-01-02 05:00;"},
        {"0 8 * * MON-fri", "2026-01-01 08:00;2026-01-02 08:00;2026-01-05 08:00;"},
        {"0 8 * * sat-sun", "2026-01-03 08:00;2026-01-04 08:00;2026-01-10 08:00;"},
        {"0 8 * * 7", "2026-01-04 08:00;2026-01-11 08:00;2026-01-18 08:00;"},
        {"0 0 31 jan-april *", "2026-01-31 00:00;2026-03-31 00:00;2027-01-31 00:00;"},
        {"0 0 13 * fri", "2026-01-02 00:00;2026-01-09 00:00;2026-01-13 00:00;"},
        {"0 0 */2 * fri", "2026-01-09 00:00;2026-01-23 00:00;2026-02-13 00:00;"},
        {"0 0 30 2 mon", "2026-02-02 00:00;2026-02-09 00:00;2026-02-16 00:00;"},
        {"0 0 29 2 *", "2028-02-29 00:00;2032-02-29 00:00;2036-02-29 00:00;"},
        {"0 0 29 2 */7", "2032-02-29 00:00;2060-02-29 00:00;2088-02-29 00:00;"},
        {"@hourly", "2026-01-01 01:00;2026-01-01 02:00;2026-01-01 03:00;"},
        {"@daily", "2026-01-02 00:00;2026-01-03 00:00;2026-01-04 00:00;"},
        {"@weekly", "2026-01-04 00:00;2026-01-11 00:00;2026-01-18 00:00;"},
        {"@monthly", "2026-02-01 00:00;2026-03-01 00:00;2026-04-01 00:00;"},
        {"@yearly", "2027-01-01 00:00;2028-01-01 00:00;2029-01-01 00:00;"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_string_equal(runs_of(cases[i][0], "UTC", "2026-01-01T00:00:00Z", 3), cases[i][1]);
    assert_string_equal(runs_of("0 0 29 2 */7", "Europe/Berlin", "2088-03-01T00:00:00Z", 1),
                        "2128-02-29 00:00;");
}

TEST(an_error_names_the_field_and_the_part)
{
    static const char *const cases[][2] = {
        {"60 * * * *", "the minute field, at '60': '60' is not one of 0 to 59"},
        {"0 1,20-24 * * *", "the hour field, at '20-24': '24' is not"},
        {"0 0 0 * *", "the day-of-month field, at '0'"},
        {"0 0 * mon *", "the month field, at 'mon'"},
        {"0 0 * * 8", "the day-of-week field, at '8'"},
        {"*/0 * * * *", "at '*/0': the step must be 1 to 60"},
        {"*/90 * * * *", "the step must be"},
        {"*/2/3 * * * *", "the step must be"},
        {"0 22-2 * * *", "backwards; write 22-23,0-2"},
        {"1,,2 * * * *", "a value is missing"},
        {"1- * * * *", "a value is missing"},
        {"99999999999999999999 * * * *", "is not one of"},
        {"0 3 * *", "4 fields and needs 5"},
        {"0 0 3 * * *", "6 fields"},
        {"", "0 fields"},
        {"@reboot", "'@reboot' is not one of"},
        {"0 0 30 2 *", "never fire"},
        {"0 0 31 apr,jun *", "never fire"},
    };
    struct cron cron;
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_fails(cron_parse(cases[i][0], &cron), LH_USAGE, cases[i][1]);
}

TEST(a_daily_time_is_checked)
{
    struct lh_label cron;
    assert_ok(cron_of_daily("3:07", &cron));
    assert_string_equal(cron.text, "7 3 * * *");
    assert_fails(cron_of_daily("24:00", &cron), LH_USAGE, "the hour of");
    assert_fails(cron_of_daily("03:60", &cron), LH_USAGE, "the minute of");
    static const char *const shapes[] = {"", "3", "3am", "03:0", "03:00:00", "-3:00", "03:+5"};
    for (size_t i = 0; i < LH_COUNT(shapes); i++)
        assert_fails(cron_of_daily(shapes[i], &cron), LH_USAGE, "like 03:00");
}

TEST(a_skipped_time_comes_after_the_gap_and_a_repeated_one_once)
{
    assert_string_equal(runs_of("15,30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z", 2),
                        "2026-03-29 03:00;2026-03-30 02:15;");
    assert_string_equal(runs_of("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", 2),
                        "2026-10-25 02:30;2026-10-26 02:30;");
    // From within the second pass, as after a restart.
    assert_string_equal(runs_of("30 2 * * *", "Europe/Berlin", "2026-10-25T01:10:00Z", 1),
                        "2026-10-26 02:30;");
    // Samoa had no 30 December.
    assert_string_equal(runs_of("0 3 * * *", "Pacific/Apia", "2011-12-29T20:00:00Z", 2),
                        "2011-12-31 00:00;2011-12-31 03:00;");
}

TEST(an_hourly_expression_keeps_its_pace_all_year)
{
    struct timetable timetable = timetable_of("30 * * * *", "America/New_York");
    for (int64_t ms = at("2026-01-01T00:30:00Z"); ms < at("2027-01-01T00:00:00Z"); ms += LH_HOUR_MS)
        assert_int_equal(cron_next(&timetable.cron, &timetable.zone, ms), ms + LH_HOUR_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_field_names_the_right_times),
        cmocka_unit_test(an_error_names_the_field_and_the_part),
        cmocka_unit_test(a_daily_time_is_checked),
        cmocka_unit_test(a_skipped_time_comes_after_the_gap_and_a_repeated_one_once),
        cmocka_unit_test(an_hourly_expression_keeps_its_pace_all_year),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
