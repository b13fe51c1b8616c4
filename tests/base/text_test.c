#include "base/text.h"
#include "tests/support/check.h"

TEST(cleaning_keeps_printable_utf8_and_nothing_else)
{
    static const char *const cases[][2] = {
        {"plain é 語 🐕", "plain é 語 🐕"},
        {"a\n\t\x1b\x7f", "a????"},
        {"\xc2\x9b", "??"},           // a C1 control
        {"\xc0\xaf", "??"},           // overlong
        {"\xe0\x80\xaf", "???"},      // likewise
        {"\xed\xa0\x80", "???"},      // a surrogate
        {"\xf4\x90\x80\x80", "????"}, // beyond Unicode
        {"\xe8\xaa", "??"},           // cut short
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_string_equal(lh_text_clean_copy(test_arena(), cases[i][0], 100), cases[i][1]);
    assert_string_equal(lh_text_clean_copy(test_arena(), "aé", 2), "a?");
}

TEST(null_comes_before_every_text)
{
    assert_true(lh_text_compare(NULL, "") < 0 && lh_text_compare("", NULL) > 0);
    assert_true(lh_text_compare("a", "b") < 0);
    assert_true(lh_text_equal(NULL, NULL) && !lh_text_equal(NULL, ""));
}

TEST(ends_and_base_names_are_found)
{
    assert_true(lh_text_starts_with("libc.so", "lib") && !lh_text_starts_with("li", "lib"));
    assert_true(lh_text_ends_with("libc.so", ".so") && !lh_text_ends_with("so", ".so"));
    assert_string_equal(lh_base_name("/lib/libc.so"), "libc.so");
    assert_string_equal(lh_base_name("app"), "app");
}

TEST(hex_is_written_in_lower_case_and_read_in_either)
{
    char hex[7];
    uint8_t bytes[3];
    assert_true(lh_hex_decode("00aBf9 and more", 3, bytes));
    lh_hex_encode((struct lh_bytes){bytes, 3}, hex);
    assert_string_equal(hex, "00abf9");
    assert_false(lh_hex_decode("0g", 1, bytes));
    assert_false(lh_hex_decode("00", 3, bytes));
    assert_false(lh_hex_decode("000", 2, bytes));
}

TEST(clean_text_is_printable_and_within_its_limit)
{
    assert_true(lh_text_is_clean("", 0));
    assert_true(lh_text_is_clean("caf\xc3\xa9", 5));
    assert_false(lh_text_is_clean("caf\xc3\xa9", 4));
    assert_false(lh_text_is_clean("caf\xc3", 5));
    assert_false(lh_text_is_clean("a\nb", 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cleaning_keeps_printable_utf8_and_nothing_else),
        cmocka_unit_test(null_comes_before_every_text),
        cmocka_unit_test(ends_and_base_names_are_found),
        cmocka_unit_test(hex_is_written_in_lower_case_and_read_in_either),
        cmocka_unit_test(clean_text_is_printable_and_within_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
