#include "base/units.h"
#include "tests/support/check.h"

typedef struct lh_error *parser(const char *text, int64_t *value);

static int64_t parsed(parser *parse, const char *text)
{
    int64_t value = -1;
    assert_ok(parse(text, &value));
    return value;
}

static void assert_all_refused(parser *parse, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_fails(parse(texts[i], &(int64_t){0}), LH_USAGE, texts[i]);
}

TEST(a_count_is_only_digits)
{
    assert_int_equal(parsed(lh_parse_count, "010"), 10);
    assert_int_equal(parsed(lh_parse_count, "9223372036854775807"), INT64_MAX);
    static const char *const bad[] = {"", "-1", "+1", " 1", "1.0", "1k", "9223372036854775808"};
    assert_all_refused(lh_parse_count, bad, LH_COUNT(bad));
}

TEST(sizes_are_powers_of_1024)
{
    assert_int_equal(parsed(lh_parse_size, "4096"), 4096);
    assert_int_equal(parsed(lh_parse_size, "512K"), 512 * LH_KIB);
    assert_int_equal(parsed(lh_parse_size, ".5 mb"), 512 * LH_KIB);
    assert_int_equal(parsed(lh_parse_size, "1.5GiB"), 1536 * LH_MIB);
    const char *bad[] = {"",    "K",   ".",   "-1",    "1,5G",
                         "1e3", "1KK", "1K1", "9000T", test_text("1.%0400d", 0)};
    assert_all_refused(lh_parse_size, bad, LH_COUNT(bad));
}

TEST(durations_need_units_and_add_up)
{
    assert_int_equal(parsed(lh_parse_duration, "250ms"), 250);
    assert_int_equal(parsed(lh_parse_duration, "1.5h"), 90 * LH_MINUTE_MS);
    assert_int_equal(parsed(lh_parse_duration, "1h 30m"), 90 * LH_MINUTE_MS);
    assert_int_equal(parsed(lh_parse_duration, "2 weeks"), 14 * LH_DAY_MS);
    static const char *const bad[] = {"", "90", "1h30", "h", "-1s", "1y", "99999999999w"};
    assert_all_refused(lh_parse_duration, bad, LH_COUNT(bad));
}

TEST(sizes_have_at_most_three_digits)
{
    assert_string_equal(lh_format_size(999).text, "999 B");
    assert_string_equal(lh_format_size(1000).text, "1.0 KiB");
    assert_string_equal(lh_format_size(10 * 1024 - 1).text, "10 KiB");
    assert_string_equal(lh_format_size(1024 * 1024 - 1).text, "1.0 MiB");
    assert_string_equal(lh_format_size(INT64_MIN).text, "-8.0 EiB");
    assert_string_equal(lh_format_size_change(2411724).text, "+2.3 MiB");
    assert_string_equal(lh_format_size_change(0).text, "0 B");
    assert_string_equal(lh_format_size_change(-96).text, "-96 B");
}

TEST(counts_are_grouped_in_threes)
{
    assert_string_equal(lh_format_count(0).text, "0");
    assert_string_equal(lh_format_count(-123).text, "-123");
    assert_string_equal(lh_format_count(1234).text, "1,234");
    assert_string_equal(lh_format_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
}

TEST(a_duration_is_rounded_to_one_unit)
{
    assert_string_equal(lh_format_duration(250).text, "250 ms");
    assert_string_equal(lh_format_duration(90 * LH_SECOND_MS).text, "90 s");
    assert_string_equal(lh_format_duration(12 * LH_MINUTE_MS + 1).text, "12 min");
    assert_string_equal(lh_format_duration(LH_DAY_MS).text, "24 h");
    assert_string_equal(lh_format_duration(11 * LH_DAY_MS - 1).text, "11 days");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_count_is_only_digits),
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(durations_need_units_and_add_up),
        cmocka_unit_test(sizes_have_at_most_three_digits),
        cmocka_unit_test(counts_are_grouped_in_threes),
        cmocka_unit_test(a_duration_is_rounded_to_one_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
