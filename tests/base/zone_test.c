#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/zone/zone_files.h"
#include "tests/support/check.h"

#define YEAR_2100_S INT64_C(4102444800)

static void assert_as_libc(const char *name, const struct lh_zone *zone, time_t unix_s)
{
    struct tm fields;
    assert_non_null(localtime_r(&unix_s, &fields));
    char wall[32];
    strftime(wall, sizeof wall, "%F %H:%M", &fields);
    if (fields.tm_gmtoff != lh_zone_at(zone, unix_s).offset_s ||
        strcmp(wall, lh_zone_format(zone, unix_s * LH_SECOND_MS).text) != 0)
        fail_msg("%s at %ld: libc has %s", name, (long)unix_s, wall);
}

/// On both sides of each change, and between them in case one was missed.
static void compare_with_libc(const char *name, const struct lh_zone *zone)
{
    setenv("TZ", name, 1);
    tzset();
    int64_t stride_s = test_rounds(61, 1) * LH_DAY_S + 1;
    for (int64_t unix_s = 2 * LH_DAY_S; unix_s < YEAR_2100_S;) {
        assert_as_libc(name, zone, unix_s - 1);
        assert_as_libc(name, zone, unix_s);
        int64_t until_s = lh_zone_at(zone, unix_s).until_unix_s;
        assert_true(until_s > unix_s);
        unix_s = LH_MIN(until_s, unix_s + stride_s);
    }
}

TEST(every_installed_zone_agrees_with_libc_until_2100)
{
    lh_texts names = {0};
    assert_ok(lh_zone_list(test_arena(), &names));
    assert_true(names.count > 300);
    for (size_t i = 0; i < names.count; i++) {
        struct lh_zone zone;
        assert_ok(lh_zone_load(test_arena(), names.items[i], &zone));
        compare_with_libc(names.items[i], &zone);
    }
}

TEST(each_form_of_rule_agrees_with_libc)
{
    static const char *const rules[] = {
        "<+0545>-5:45",
        "AAA3BBB,J60/1:30,J300",
        "AAA3BBB1:15,59,300/0",
        "IST-1GMT0,M10.5.0,M3.5.0/1",
        "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
        "EET-2EEST,M3.4.4/50,M10.4.4/50",
    };
    for (size_t i = 0; i < LH_COUNT(rules); i++) {
        struct lh_zone zone = {.has_rule = true};
        assert_ok(lh_zone_rule_parse(rules[i], &zone.rule));
        compare_with_libc(rules[i], &zone);
    }
    struct lh_zone_rule rule;
    assert_ok(lh_zone_rule_parse("EST5EDT,0/0,J365/25", &rule));
    for (int64_t unix_s = 0; unix_s < 800 * LH_DAY_S; unix_s += LH_HOUR_S)
        assert_int_equal(lh_zone_rule_at(&rule, unix_s).offset_s, -4 * LH_HOUR_S);
    assert_fails(lh_zone_rule_parse("CET-1CEST,M13.1.0,M1.1.0", &rule), LH_MALFORMED, "rule");
    assert_fails(lh_zone_rule_parse("CET-1CEST", &rule), LH_MALFORMED, "rule");
}

/// As `zic -b slim` lays one out: an empty first block, one change, and the rest left to the rule.
static struct lh_bytes slim_file(void)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer file = {0};
    const uint8_t first[44 + 7] = {'T', 'Z', 'i', 'f', '2', [39] = 1, [43] = 1};
    const uint8_t header[44] = {'T', 'Z', 'i', 'f', '2', [35] = 1, [39] = 2, [43] = 1};
    const uint8_t block[8 + 1 + 12 + 1] = {[6] = 1, [8] = 1, [12] = 60, [17] = 0x0e, [18] = 0x10};
    lh_buffer_append(&file, first, sizeof first);
    lh_buffer_append(&file, header, sizeof header);
    lh_buffer_append(&file, block, sizeof block);
    lh_buffer_append_text(&file, "\nCET-1CEST,M3.5.0,M10.5.0/3\n");
    return (struct lh_bytes){lh_arena_copy(test_arena(), file.data, file.len), file.len};
}

TEST(a_slim_file_follows_its_rule_and_any_cut_of_it_is_refused)
{
    struct lh_bytes file = slim_file();
    struct lh_zone zone;
    assert_ok(lh_zone_parse(test_arena(), file, &zone));
    assert_int_equal(lh_zone_at(&zone, 255).offset_s, 60);
    assert_int_equal(lh_zone_at(&zone, 256).offset_s, LH_HOUR_S);
    assert_string_equal(lh_zone_format(&zone, INT64_C(1782907200000)).text, "2026-07-01 14:00");
    while (file.len--)
        assert_fails(lh_zone_parse(test_arena(), file, &zone), LH_MALFORMED, "");
}

TEST(a_wrong_name_gets_a_suggestion)
{
    struct lh_zone zone;
    static const char *const slips[][2] = {
        {"Europe/Berln", "mean Europe/Berlin?"},  {"europe/berlin", "mean Europe/Berlin?"},
        {"new york", "mean America/New_York?"},   {"Europe/Tokyo", "mean Asia/Tokyo?"},
        {"Mars/Olympus_Mons", "such as Europe/"}, {"", "such as Europe/"},
        {"Europe", "is not a time zone"},         {"localtime", "is not a time zone"},
    };
    for (size_t i = 0; i < LH_COUNT(slips); i++)
        assert_fails(lh_zone_load(test_arena(), slips[i][0], &zone), LH_USAGE, slips[i][1]);
}

TEST(the_local_name_comes_from_tz_or_is_utc)
{
    static const char *const cases[][2] = {
        {"Asia/Tokyo", "Asia/Tokyo"},
        {":/usr/share/zoneinfo/posix/Asia/Tokyo", "Asia/Tokyo"},
        {"Etc/UTC", "UTC"},
        {"", "UTC"},
        {"XYZ-3", "UTC"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        setenv("TZ", cases[i][0], 1);
        assert_string_equal(lh_zone_local_name(test_arena()), cases[i][1]);
    }
}

TEST(no_name_leaves_the_folder_and_utc_needs_none)
{
    char *parent = test_folder(), *folder = test_text("%s/zones", parent);
    char *outside = test_text("%s/Outside", parent);
    setenv("TZDIR", folder, 1);
    struct lh_zone zone;
    assert_ok(lh_zone_load(test_arena(), "UTC", &zone));
    assert_fails(lh_zone_load(test_arena(), "Asia/Tokyo", &zone), LH_USAGE, "install tzdata");

    assert_ok(lh_folder_make(test_text("%s/Deep", folder)));
    assert_ok(lh_file_replace(outside, slim_file(), 0600));
    assert_ok(lh_file_replace(test_text("%s/Inside", folder), slim_file(), 0600));
    assert_int_equal(symlink(outside, test_text("%s/Link", folder)), 0);
    assert_ok(lh_zone_load(test_arena(), "Inside", &zone));
    const char *escapes[] = {"../Outside", "Deep/../../Outside", outside, "Link"};
    for (size_t i = 0; i < LH_COUNT(escapes); i++)
        assert_fails(lh_zone_load(test_arena(), escapes[i], &zone), LH_USAGE, "not a time zone");
    unsetenv("TZDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_installed_zone_agrees_with_libc_until_2100),
        cmocka_unit_test(each_form_of_rule_agrees_with_libc),
        cmocka_unit_test(a_slim_file_follows_its_rule_and_any_cut_of_it_is_refused),
        cmocka_unit_test(a_wrong_name_gets_a_suggestion),
        cmocka_unit_test(the_local_name_comes_from_tz_or_is_utc),
        cmocka_unit_test(no_name_leaves_the_folder_and_utc_needs_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
