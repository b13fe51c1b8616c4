#include "server/formats/line_reader.h"
#include "tests/support/check.h"

/// Gives the lines as "NUMBER:TEXT|".
static struct lh_error *read_all(const char *text, size_t max_line_bytes, const char **lines)
{
    FILE *in = fmemopen((char *)text, strlen(text), "r");
    LH_AUTO(line_reader_deinit)
    struct line_reader reader = {.in = in, .max_line_bytes = max_line_bytes};
    struct lh_error *err;
    *lines = "";
    for (struct lh_bytes line; !(err = line_reader_next(&reader, &line)) && line.len;)
        *lines = test_text("%s%zu:%.*s|", *lines, reader.line_number, (int)line.len, line.data);
    fclose(in);
    return err;
}

TEST(marks_and_blank_lines_are_skipped_but_counted)
{
    const char *lines;
    assert_ok(read_all("\xef\xbb\xbfone\r\n\r\n \t\ntwo\n\xef\xbb\xbfthree", 100, &lines));
    assert_string_equal(lines, "1:one|4:two|5:three|");
}

TEST(line_may_be_as_long_as_the_limit_and_no_longer)
{
    const int limit = 200000;
    const char *lines;
    assert_ok(read_all(test_text("a\n%*s\nb\n", limit, "x"), limit, &lines));
    assert_string_equal(lines, test_text("1:a|2:%*s|3:b|", limit, "x"));
    assert_fails(read_all(test_text("%*s\n", limit + 1, "x"), limit, &lines), LH_LIMIT, "longer");
}

TEST(utf16_is_named)
{
    const char *lines;
    assert_fails(read_all("\xff\xfe{", 100, &lines), LH_UNSUPPORTED, "UTF-16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(marks_and_blank_lines_are_skipped_but_counted),
        cmocka_unit_test(line_may_be_as_long_as_the_limit_and_no_longer),
        cmocka_unit_test(utf16_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
