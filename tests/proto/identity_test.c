#include "proto/identity.h"
#include "tests/support/check.h"

TEST(roles_and_their_names_match)
{
    for (enum lh_role role = LH_ROLE_NONE; role <= LH_ROLE_OPERATOR; role++)
        assert_int_equal(lh_role_of_name(lh_role_name(role)), role);
    assert_string_equal(lh_role_name(LH_ROLE_OPERATOR), "operator");
    assert_int_equal(lh_role_of_name("Server"), LH_ROLE_NONE);
}

TEST(a_name_is_short_and_plain)
{
    assert_ok(lh_name_check("ann_b@node-7.example"));
    assert_ok(lh_name_check(test_text("%064d", 0)));
    const char *bad[] = {"", "-rf", "a b", "a/b", "a=b", "né", "a\n", test_text("%065d", 0)};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_name_check(bad[i]), LH_USAGE, "not a name");
}

TEST(a_label_is_a_name_and_clean_text)
{
    assert_ok(lh_label_check("zone=São Paulo=2"));
    assert_ok(lh_label_check("empty="));
    assert_ok(lh_label_check(test_text("k=%0128d", 0)));
    assert_fails(lh_label_check("zone"), LH_USAGE, "KEY=VALUE");
    assert_fails(lh_label_check("=x"), LH_USAGE, "KEY=VALUE");
    assert_fails(lh_label_check("k=a\tb"), LH_USAGE, "label k must be printable");
    assert_fails(lh_label_check(test_text("k=%0129d", 0)), LH_USAGE, "128 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(roles_and_their_names_match),
        cmocka_unit_test(a_name_is_short_and_plain),
        cmocka_unit_test(a_label_is_a_name_and_clean_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
