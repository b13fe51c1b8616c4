#include "base/log.h"
#include "tests/base/capture.h"
#include "tests/support/check.h"

TEST(each_event_down_to_the_level_is_one_line)
{
    lh_log_init("tool", LH_LOG_INFO);
    capture_begin();
    lh_log(LH_LOG_INFO, "node %s joined", "a\ntool: error: forged");
    lh_log(LH_LOG_DEBUG, "hidden");
    lh_log_error(LH_LOG_DEBUG, lh_error_new(LH_FAILED, "hidden"), "hidden");
    lh_log_error(LH_LOG_ERROR, NULL, "hidden");
    lh_log_error(LH_LOG_WARNING, lh_error_new(LH_FAILED, "disk full"), "saving %d", 3);
    assert_string_equal(capture_end(), "tool: node a?tool: error: forged joined\n"
                                       "tool: warning: saving 3: disk full\n");
}

TEST(a_long_line_is_cut_and_still_ends)
{
    capture_begin();
    lh_log_error(LH_LOG_ERROR, lh_error_new(LH_FAILED, "cause"), "%9000s", "");
    char *line = capture_end();
    assert_in_range(strlen(line), 1000, 3000);
    assert_string_equal(strchr(line, '\n'), "\n");
}

TEST(levels_go_by_name)
{
    enum lh_log_level level;
    assert_ok(lh_log_parse_level("debug", &level));
    assert_int_equal(level, LH_LOG_DEBUG);
    assert_fails(lh_log_parse_level("loud", &level), LH_USAGE, "try error, warning");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_event_down_to_the_level_is_one_line),
        cmocka_unit_test(a_long_line_is_cut_and_still_ends),
        cmocka_unit_test(levels_go_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
