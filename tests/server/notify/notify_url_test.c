// Only the pure checks: nothing here opens a socket.
#include <arpa/inet.h>

#include "server/jobs/http/url.h"
#include "server/jobs/notify/settings.h"
#include "tests/support/check.h"

static struct url parsed(const char *text, const char *path_end)
{
    struct url url;
    assert_ok(url_parse(test_arena(), text, path_end, &url));
    return url;
}

static void assert_refused(const char *text, const char *words)
{
    struct lh_error *err = url_parse(test_arena(), text, NULL, &(struct url){0});
    assert_non_null(err);
    assert_lacks(err->message, "s3cret");
    assert_fails(err, LH_USAGE, words);
}

TEST(bad_url_is_refused_by_its_part_and_without_its_secret)
{
    static const char *const cases[][2] = {
        {"", "no scheme"},
        {"hooks.example/s3cret", "no scheme"},
        {"hooks.example:8080/s3cret", "no scheme"},
        {"hooks.example/s3cret?to=http://x", "no scheme"},
        {"ftp://hooks.example/s3cret", "scheme, 'ftp'"},
        {"file:///s3cret", "scheme, 'file'"},
        {"https:///s3cret", "no host"},
        {"https://:443/s3cret", "no host"},
        {"https://hooks.example:99999/s3cret", "port"},
        {"https://hooks.example:0/s3cret", "port"},
        {"https://me:s3cret@hooks.example:http/", "port"},
        {"https://[::1/s3cret", "host"},
        {"https://hooks..example/s3cret", "host"},
        {"https://${HOST}/s3cret", "host"},
        {"https://hooks.example/s3cret more", "character 29 of the URL is a space"},
        {"https://hooks.example/s3cret\r\nHost: x", "character 29"},
        {"https://hooks.example/s3cret#part", "fragment"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
    assert_refused(test_text("https://hooks.example/s3cret%03000d", 0), "longer than");
}

TEST(origin_has_no_user_path_or_query)
{
    struct url url = parsed("HTTPS://me:s3cret@hooks.example:8443/a/s3cret?key=s3cret", NULL);
    assert_string_equal(url.origin, "https://hooks.example:8443");
    assert_string_equal(url.whole, "https://me:s3cret@hooks.example:8443/a/s3cret?key=s3cret");
    assert_true(url.is_https && !url.is_loopback);
    assert_true(parsed("http://[::1]:9093", NULL).is_loopback);
    assert_true(parsed("http://localhost", NULL).is_loopback);
}

TEST(path_is_completed_once)
{
    static const char *const given[] = {"http://am/p", "http://am/p/", "http://am/p/v2/alerts/"};
    for (size_t i = 0; i < LH_COUNT(given); i++)
        assert_string_equal(parsed(given[i], "/v2/alerts").whole, "http://am/p/v2/alerts");
}

TEST(link_local_and_metadata_hosts_are_refused_in_every_spelling)
{
    static const char *const link_local[] = {
        "169.254.169.254", "169.254.0.1.",         "2852039166",
        "0xa9fea9fe",      "0251.0376.0251.0376",  "me@169.254.170.2:80",
        "[fe80::1]",       "[fe80::1%25eth0]",     "[::ffff:169.254.169.254]",
        "%3169.254.1.1",   "[64:ff9b::a9fe:a9fe]",
    };
    static const char *const metadata[] = {"Metadata.Google.Internal.", "[fd00:ec2::254]",
                                           "100.100.100.200", "168.63.129.16"};
    for (size_t i = 0; i < LH_COUNT(link_local); i++)
        assert_refused(test_text("http://%s/s3cret", link_local[i]), "link-local");
    for (size_t i = 0; i < LH_COUNT(metadata); i++)
        assert_refused(test_text("http://%s/s3cret", metadata[i]), "metadata service");
    assert_refused("http://0.0.0.0:9093", "not the address of one host");
}

static bool is_allowed(const char *text)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
        return !url_address_refusal((struct sockaddr *)&ipv4);
    assert_int_equal(inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);
    return !url_address_refusal((struct sockaddr *)&ipv6);
}

TEST(resolved_address_is_judged_to_the_edge_of_its_range)
{
    static const char *const allowed[] = {"169.253.255.255", "169.255.0.0", "127.0.0.1", "10.0.0.7",
                                          "100.100.100.201", "::1",         "fec0::1",   "fd00::1"};
    static const char *const refused[] = {"169.254.0.0", "169.254.255.255", "febf::1",
                                          "::ffff:169.254.1.1", "224.0.0.1"};
    for (size_t i = 0; i < LH_COUNT(allowed); i++)
        assert_true(is_allowed(allowed[i]));
    for (size_t i = 0; i < LH_COUNT(refused); i++)
        assert_false(is_allowed(refused[i]));
}

TEST(settings_that_could_not_work_are_refused)
{
    Lh__ReceiverSettings settings = LH__RECEIVER_SETTINGS__INIT;
    settings.name = settings.url = "https://hooks.example/";
    assert_fails(settings_check(test_arena(), &settings), LH_USAGE, "not its URL");
    settings.name = "ops";
    settings.secret = "short";
    assert_fails(settings_check(test_arena(), &settings), LH_USAGE, "has 5 bytes");
    settings.format = LH__RECEIVER_FORMAT__SLACK;
    assert_fails(settings_check(test_arena(), &settings), LH_USAGE, "only a webhook");
    settings.secret = NULL;
    settings.ca_pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    assert_fails(settings_check(test_arena(), &settings), LH_USAGE, "no PEM certificate");
    settings.url = "http://am.example/api/v1/alerts";
    assert_fails(settings_check(test_arena(), &settings), LH_USAGE, "only with an https URL");
    settings.format = LH__RECEIVER_FORMAT__ALERTMANAGER;
    assert_fails(settings_check(test_arena(), &settings), LH_USAGE, "v1 API");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_url_is_refused_by_its_part_and_without_its_secret),
        cmocka_unit_test(origin_has_no_user_path_or_query),
        cmocka_unit_test(path_is_completed_once),
        cmocka_unit_test(link_local_and_metadata_hosts_are_refused_in_every_spelling),
        cmocka_unit_test(resolved_address_is_judged_to_the_edge_of_its_range),
        cmocka_unit_test(settings_that_could_not_work_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
