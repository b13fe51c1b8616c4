#include "proto/view.h"
#include "server/web/head.h"
#include "tests/support/check.h"

TEST(target_is_decoded_once_and_keeps_order_and_repeats)
{
    struct web_request request = {0};
    assert_ok(head_parse_target(test_arena(), "/a+b%2Fc%2520?x=1+2&&y&x=%26=%3F&=", &request));
    assert_string_equal(request.path, "/a+b/c%20");
    static const char *const wanted[][2] = {{"x", "1 2"}, {"y", ""}, {"x", "&=?"}, {"", ""}};
    assert_int_equal(request.parameter_count, LH_COUNT(wanted));
    for (size_t i = 0; i < LH_COUNT(wanted); i++) {
        assert_string_equal(request.parameters[i].name, wanted[i][0]);
        assert_string_equal(request.parameters[i].value, wanted[i][1]);
    }
    assert_string_equal(head_parameter(&request, "x"), "1 2");
    assert_null(head_parameter(&request, "z"));
}

TEST(bad_target_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"", "slash"},       {"https://a/", "slash"}, {"/%", "hex"},   {"/%4", "hex"},
        {"/?a=%4&1", "hex"}, {"/?%zz", "hex"},        {"/%00", "NUL"}, {"/?a=b%00", "NUL"}};
    struct web_request request;
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_fails(head_parse_target(test_arena(), cases[i][0], &request), LH_MALFORMED,
                     cases[i][1]);
    char *many = "/?";
    for (int i = 0; i <= 256; i++)
        many = test_text("%sa&", many);
    assert_fails(head_parse_target(test_arena(), many, &request), LH_MALFORMED, "256 parameters");
}

TEST(token_comes_as_a_bearers_or_as_a_password)
{
    static const char *const cases[][2] = {{"Bearer abc", "abc"},
                                           {"bearer   abc", "abc"},
                                           {"Basic eDphYmM=", "abc"},
                                           {"Basic OmFiYw==", "abc"},
                                           {"Basic YWJj", ""},
                                           {"Basic !!!!", ""},
                                           {"Basic ", ""},
                                           {"Bearerabc", ""},
                                           {"Digest abc", ""}};
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_string_equal(head_token(test_arena(), cases[i][0]), cases[i][1]);
}

TEST(cookie_is_found_only_by_its_whole_name)
{
    static const char *const cases[][2] = {{"id=1", "1"}, {"a=id=2; id=3;b=4", "3"},
                                           {"xid=1", ""}, {"idx=1", ""},
                                           {"id", ""},    {" ; ", ""},
                                           {NULL, ""}};
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_string_equal(head_cookie(test_arena(), cases[i][0], "id"), cases[i][1]);
}

TEST(only_our_own_origin_is_not_foreign)
{
    static const struct {
        const char *origin, *site;
        bool is_foreign;
    } cases[] = {{NULL, NULL, false},
                 {NULL, "none", false},
                 {"https://host:1", "same-origin", false},
                 {"https://advertised", NULL, false},
                 {NULL, "same-site", true},
                 {"https://host:1", "cross-site", true},
                 {"https://host:12", NULL, true},
                 {"https://host", NULL, true},
                 {"http://host:1", NULL, true},
                 {"null", "same-origin", true}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct head head = {
            .host = "host:1", .origin = cases[i].origin, .fetch_site = cases[i].site};
        if (head_is_foreign(&head, "https://advertised") != cases[i].is_foreign)
            fail_msg("case %zu is judged wrongly", i);
    }
}

TEST(no_view_leads_to_another_server)
{
    assert_ok(lh_view_check("/services/a%20b?since=1d"));
    static const char *const bad[] = {"",          "//a",        "/\\a", "/\t/a",
                                      "https://a", "/a\r\nB: c", "/\xff"};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_view_check(bad[i]), LH_USAGE, "a view is");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(target_is_decoded_once_and_keeps_order_and_repeats),
        cmocka_unit_test(bad_target_is_refused_with_its_cause),
        cmocka_unit_test(token_comes_as_a_bearers_or_as_a_password),
        cmocka_unit_test(cookie_is_found_only_by_its_whole_name),
        cmocka_unit_test(only_our_own_origin_is_not_foreign),
        cmocka_unit_test(no_view_leads_to_another_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
