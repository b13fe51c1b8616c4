#include <arpa/inet.h>

#include "proto/endpoint.h"
#include "tests/support/check.h"

static char *written(struct lh_endpoint endpoint)
{
    return test_text("%s", lh_endpoint_format(&endpoint).text);
}

TEST(addresses_are_read_and_get_the_default_port)
{
    static const char *const cases[][2] = {
        {"leaks.example", "leaks.example:7421"},
        {"127.0.0.1:0", "127.0.0.1:0"},
        {"h:65535", "h:65535"},
        {"[::1]", "[::1]:7421"},
        {"[fe80::1%eth0]:9", "[fe80::1%eth0]:9"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct lh_endpoint endpoint;
        assert_ok(lh_endpoint_parse(cases[i][0], &endpoint));
        assert_string_equal(written(endpoint), cases[i][1]);
    }
}

TEST(anything_else_is_bad_usage)
{
    const char *bad[] = {"",
                         ":1",
                         "h:",
                         "h:65536",
                         "h:-1",
                         "h:+1",
                         "h:1x",
                         "h:18446744073709551617",
                         "::1",
                         "[::1",
                         "[::1]1",
                         "[host]",
                         "[::1%]",
                         "a;b",
                         "-h",
                         "https://h",
                         test_text("a.%064d.b", 0),
                         test_text("%063d.%063d.%063d.%063d.a", 0, 0, 0, 0)};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_endpoint_parse(bad[i], &(struct lh_endpoint){0}), LH_USAGE, "HOST:PORT");
}

TEST(a_socket_address_is_shown_in_its_own_family)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(80)};
    inet_pton(AF_INET6, "::1", &address.sin6_addr);
    assert_string_equal(written(lh_endpoint_of_socket((struct sockaddr *)&address)), "[::1]:80");
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &address.sin6_addr);
    assert_string_equal(written(lh_endpoint_of_socket((struct sockaddr *)&address)),
                        "127.0.0.1:80");
}

TEST(a_list_has_commas_and_a_limit)
{
    struct lh_endpoint_list list;
    assert_ok(lh_endpoint_list_parse("a , [::1]:9,c", &list));
    assert_int_equal(list.count, 3);
    assert_string_equal(list.items[0].text, "a:7421");
    assert_string_equal(list.items[1].text, "[::1]:9");
    const char *const bad[] = {"", "a,", ",a", "a,,b", "a b", test_text("a,%0999d", 0)};
    for (size_t i = 0; i < LH_COUNT(bad); i++)
        assert_fails(lh_endpoint_list_parse(bad[i], &list), LH_USAGE, "HOST:PORT");
    const char *most = "a";
    for (int i = 1; i < LH_MAX_ENDPOINTS; i++)
        most = test_text("%s,a", most);
    assert_ok(lh_endpoint_list_parse(most, &list));
    assert_fails(lh_endpoint_list_parse(test_text("%s,a", most), &list), LH_USAGE, "at most 16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_and_get_the_default_port),
        cmocka_unit_test(anything_else_is_bad_usage),
        cmocka_unit_test(a_list_has_commas_and_a_limit),
        cmocka_unit_test(a_socket_address_is_shown_in_its_own_family),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
