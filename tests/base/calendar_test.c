#include <time.h>

#include "base/calendar.h"
#include "tests/support/check.h"

#define MARCH_FIRST INT64_C(1772323200000) // 2026, midnight UTC

static int64_t parse(const char *text, int64_t now_unix_ms)
{
    int64_t unix_ms = -1;
    assert_ok(lh_parse_time(text, now_unix_ms, &unix_ms));
    return unix_ms;
}

TEST(rfc3339_is_read_in_its_own_zone)
{
    static const char *const noons[] = {"2026-03-01T12:00:00.25Z", "2026-03-01t12:00:00.250999z",
                                        "2026-03-01 17:30:00.250+05:30",
                                        "2026-02-28T23:00:00.250-13:00"};
    for (size_t i = 0; i < LH_COUNT(noons); i++) {
        int64_t unix_ms;
        assert_ok(lh_parse_rfc3339(noons[i], &unix_ms));
        assert_int_equal(unix_ms, MARCH_FIRST + 12 * LH_HOUR_MS + 250);
    }
}

TEST(rfc3339_needs_a_zone_and_a_day_that_exists)
{
    static const char *const bad[] = {"",
                                      "2026-03-01",
                                      "2026-03-01T12:00:00",
                                      "2026-02-29T00:00:00Z",
                                      "2026-03-01T24:00:00Z",
                                      "2026-03-01T12:00:00Zx",
                                      "1969-12-31T23:59:59Z",
                                      "9999-12-31T23:59:59-01:00"};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_parse_rfc3339(bad[i], &(int64_t){0}), LH_MALFORMED, bad[i]);
}

TEST(people_write_local_and_relative_times)
{
    int64_t midnight = MARCH_FIRST - LH_HOUR_MS, now = midnight + 15 * LH_HOUR_MS;
    assert_int_equal(parse("now", now), now);
    assert_int_equal(parse("2h", now), now - 2 * LH_HOUR_MS);
    assert_int_equal(parse("3 days ago", now), now - 3 * LH_DAY_MS);
    assert_int_equal(parse("today", now), midnight);
    assert_int_equal(parse("yesterday", now), midnight - LH_DAY_MS);
    assert_int_equal(parse("14:00", now), midnight + 14 * LH_HOUR_MS);
    assert_int_equal(parse("2026-03-01", 0), midnight);
    assert_int_equal(parse("2026-03-01 14:00", 0), midnight + 14 * LH_HOUR_MS);
    assert_int_equal(parse(lh_format_local_time(now).text, 0), now);
}

TEST(the_day_that_summer_time_begins_is_short)
{
    int64_t now = parse("2026-03-30 12:00", 0);
    assert_int_equal(parse("today", now) - parse("yesterday", now), 23 * LH_HOUR_MS);
}

TEST(a_time_before_1970_is_the_beginning)
{
    assert_int_equal(parse("1970-01-01", MARCH_FIRST), 0);
    assert_int_equal(parse("9000w", MARCH_FIRST), 0);
}

TEST(what_is_no_time_is_bad_usage)
{
    static const char *const bad[] = {"", "soon", "25:00", "2026-13-01", "26-03-01", "5", " ago"};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_parse_time(bad[i], MARCH_FIRST, &(int64_t){0}), LH_USAGE, "try");
}

TEST(any_number_can_be_written_as_a_time)
{
    assert_string_equal(lh_format_rfc3339(MARCH_FIRST).text, "2026-03-01T00:00:00Z");
    assert_string_equal(lh_format_rfc3339(INT64_MIN).text, "1970-01-01T00:00:00Z");
    assert_string_equal(lh_format_rfc3339(INT64_MAX).text, "9999-12-31T23:59:59.999Z");
    assert_string_equal(lh_format_local_time(MARCH_FIRST).text, "2026-03-01 01:00:00");
    assert_string_equal(lh_format_time_between(INT64_MIN, 45000).text, "45 s");
    assert_string_equal(lh_format_time_between(2, 1).text, "0 ms");
}

int main(void)
{
    // Central Europe, spelled out so that it needs no zone files.
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rfc3339_is_read_in_its_own_zone),
        cmocka_unit_test(rfc3339_needs_a_zone_and_a_day_that_exists),
        cmocka_unit_test(people_write_local_and_relative_times),
        cmocka_unit_test(the_day_that_summer_time_begins_is_short),
        cmocka_unit_test(a_time_before_1970_is_the_beginning),
        cmocka_unit_test(what_is_no_time_is_bad_usage),
        cmocka_unit_test(any_number_can_be_written_as_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
