#include "proto/control.h"
#include "tests/support/check.h"

TEST(a_unit_is_a_service_and_never_a_path_or_an_option)
{
    static const char *const good[][2] = {{"nginx", "nginx.service"},
                                          {"php8.2-fpm", "php8.2-fpm.service"},
                                          {"getty@tty1.service", "getty@tty1.service"},
                                          {"a\\x2db@", "a\\x2db@.service"}};
    char *unit;
    for (size_t i = 0; i < LH_COUNT(good); i++) {
        assert_ok(lh_unit_name(test_arena(), good[i][0], &unit));
        assert_string_equal(unit, good[i][1]);
    }
    const char *bad[] = {"",
                         "..",
                         "../x",
                         "a/b",
                         "--now",
                         "a b",
                         "a\nb",
                         "a*",
                         "@",
                         ".service",
                         test_text("%0250d", 1)};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_unit_name(test_arena(), bad[i], &unit), LH_USAGE, "is not a unit's name");
    assert_fails(lh_unit_name(test_arena(), "ssh.socket", &unit), LH_USAGE, "is not a service");
    assert_fails(lh_unit_name(test_arena(), "systemd-", &unit), LH_USAGE, "many units");
}

TEST(an_order_has_bounds)
{
    Lh__Sampling sampling = LH__SAMPLING__INIT;
    assert_ok(lh_sampling_check(&sampling));
    sampling.service = "a\nb";
    assert_fails(lh_sampling_check(&sampling), LH_USAGE, "--as");
    sampling.service = test_text("%0128d", 1);
    assert_fails(lh_sampling_check(&sampling), LH_USAGE, "--as");
    LH_PB_SET(&sampling, for_ms, INT64_MAX);
    assert_fails(lh_sampling_check(&sampling), LH_USAGE, "--for");
    LH_PB_SET(&sampling, sample_bytes, 0);
    assert_fails(lh_sampling_check(&sampling), LH_USAGE, "--sample-bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_unit_is_a_service_and_never_a_path_or_an_option),
        cmocka_unit_test(an_order_has_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
