#include "base/buffer.h"
#include "tests/support/check.h"

TEST(a_buffer_is_always_a_string)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer buffer = {0};
    lh_buffer_consume(&buffer, 0);
    assert_string_equal(lh_buffer_text(&buffer), "");
    for (size_t len = 1; len <= 100; len++) {
        lh_buffer_printf(&buffer, "%zu", len % 10);
        assert_int_equal(strlen(lh_buffer_text(&buffer)), len);
    }
    lh_buffer_truncate(&buffer, 5);
    lh_buffer_consume(&buffer, 2);
    lh_buffer_append(&buffer, NULL, 0);
    lh_buffer_append_text(&buffer, "!");
    assert_string_equal(lh_buffer_text(&buffer), "345!");
    assert_ok(lh_buffer_error(&buffer));
}

TEST(after_a_failure_nothing_more_is_added)
{
    struct lh_buffer buffer = {0};
    lh_buffer_append_text(&buffer, "kept");
    assert_null(lh_buffer_extend(&buffer, SIZE_MAX));
    lh_buffer_printf(&buffer, "lost");
    assert_string_equal(lh_buffer_text(&buffer), "kept");
    assert_fails(lh_buffer_error(&buffer), LH_NO_MEMORY, "memory");
    lh_buffer_deinit(&buffer);
    assert_ok(lh_buffer_error(&buffer));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_is_always_a_string),
        cmocka_unit_test(after_a_failure_nothing_more_is_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
