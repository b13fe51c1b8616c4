#include <signal.h>

#include "base/file.h"
#include "proto/x509.h"
#include "tests/server/web/https_client.h"

/// "" unless the client accepts it.
static const char *certificate_of(struct https_server server)
{
    LH_AUTO(https_close) struct https_connection connection = https_dial(server, NULL);
    char *pem = "";
    if (https_shake_hands(server, 0, &connection))
        assert_ok(lh_x509_write(test_arena(), SSL_get0_peer_certificate(connection.ssl), &pem));
    return pem;
}

static const char *read_text(const char *folder, const char *name)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), test_text("%s/%s", folder, name), LH_MIB, &bytes));
    return (const char *)bytes.data;
}

TEST(fleets_certificate_names_the_urls_host_and_outlasts_a_restart)
{
    struct site site = site_start_with("web-url = https://leaks.test:443/\n");
    const char *url = site_ask(&site, query_of(LH__QUERY__BODY_WEB_LINK))->web_link->view_url;
    assert_string_equal(url, "https://leaks.test/");
    struct https_server server = https_server_of(&site);
    server.port = (uint16_t)strtoul(read_text(site.state, "web-port"), NULL, 10);
    const char *first = certificate_of(server);
    assert_contains(first, "CERTIFICATE");
    site_restart(&site, SIGTERM);
    server.port = (uint16_t)strtoul(read_text(site.state, "web-port"), NULL, 10);
    server.host = "localhost";
    assert_string_equal(certificate_of(server), first);
    server.host = "elsewhere.test";
    assert_string_equal(certificate_of(server), "");

    assert_ok(
        lh_file_replace(site.config, lh_bytes_of_text("web-url = https://elsewhere.test"), 0600));
    site_restart(&site, SIGTERM);
    server.port = (uint16_t)strtoul(read_text(site.state, "web-port"), NULL, 10);
    assert_contains(certificate_of(server), "CERTIFICATE");
    site_stop(&site);
}

TEST(fleets_certificate_is_no_identity_on_the_link)
{
    struct site site = site_start();
    struct lh_credentials stolen = site.operator_credentials;
    stolen.certificate = stolen.key = read_text(site.state, "web.pem");
    assert_fails(lh_certificate_identity(stolen.certificate, &(struct lh_identity){0}),
                 LH_MALFORMED, "lacks a role");
    struct lh_error *err = ask_as(stolen, query_of(LH__QUERY__BODY_STATUS));
    assert_non_null(err);
    lh_error_free(err);
    assert_ok(lh_file_check_private(test_text("%s/web.pem", site.state)));
    site_stop(&site);
}

TEST(fleets_certificate_is_renewed_with_no_restart)
{
    struct site site = site_start_with("certificate-life = 6s\n");
    struct https_server server = https_server_of(&site);
    const char *first, *later;
    wait_until(*(first = certificate_of(server)));
    wait_until(*(later = certificate_of(server)) && strcmp(later, first) != 0);
    site_stop(&site);
}

/// Gives the certificate of a new CA, which has signed what is written.
static const char *write_own(const char *folder, mode_t key_mode)
{
    struct lh_authority authority;
    char *key, *certificate;
    assert_ok(lh_authority_create(test_arena(), lh_now_unix_ms(), &authority));
    assert_ok(lh_authority_certify_hosts(test_arena(), &authority, WORDS("127.0.0.1"), 1,
                                         lh_now_unix_ms(), &key, &certificate));
    assert_ok(
        lh_file_replace(test_text("%s/web.crt", folder), lh_bytes_of_text(certificate), 0644));
    assert_ok(lh_file_replace(test_text("%s/web.key", folder), lh_bytes_of_text(key), key_mode));
    return authority.certificate;
}

TEST(own_certificate_is_taken_up_when_its_files_change_unless_they_are_unfit)
{
    const char *folder = test_folder(), *first = write_own(folder, 0600);
    struct site site = site_start_with(
        test_text("web-certificate = %s/web.crt\nweb-key = %s/web.key\n", folder, folder));
    assert_false(site_ask(&site, query_of(LH__QUERY__BODY_WEB_LINK))->web_link->fleet_certificate);
    struct https_server server = https_server_of(&site);
    server.authority = first;
    write_own(folder, 0644);
    wait_until(*certificate_of(server) && strstr(child_errors(&site.server), "keeps its former"));
    server.authority = write_own(folder, 0600);
    wait_until(*certificate_of(server));

    struct lh_term term;
    assert_ok(lh_certificate_term(read_text(folder, "web.crt"), &term));
    const char *bearer = https_bearer(https_token(&site, "viewer", "scraper", LH_HOUR_MS)->token);
    assert_contains(https_ask(server, "GET /metrics", bearer).body,
                    test_text("\nleakhound_web_certificate_expiry_timestamp_seconds %lld",
                              (long long)(term.expires_unix_ms / LH_SECOND_MS)));
    site_stop(&site);
}

TEST(bad_setting_stops_the_server_and_says_why)
{
    const char *one = test_folder(), *other = test_folder();
    write_own(one, 0600);
    write_own(other, 0600);
    const char *certificate = test_text("--web-certificate=%s/web.crt", one);
    const char *const cases[][3] = {
        {"go together", certificate},
        {"cannot use the certificate with that key", certificate,
         test_text("--web-key=%s/web.key", other)},
        {"with no path", "--web-url=https://leaks.test/leakhound"},
        {"expected https://", "--web-url=http://leaks.test"},
        {"is not an address", "--web-listen=:"},
        {"from 1s to 1h", "--web-timeout=0s"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct child server =
            child_run(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null", "--state",
                            test_folder(), "--listen=127.0.0.1:0", cases[i][1], cases[i][2]),
                      (struct child_options){0});
        assert_int_equal(server.status, 2);
        assert_contains(child_errors(&server), cases[i][0]);
    }
}

TEST(server_with_https_off_says_so)
{
    struct site site = site_start_with("web-listen = off\n");
    assert_null(site_ask(&site, query_of(LH__QUERY__BODY_STATUS))->status->web_url);
    assert_fails(ask_as(site.operator_credentials, query_of(LH__QUERY__BODY_WEB_LINK)),
                 LH_UNSUPPORTED, "web-listen is off");
    site_stop(&site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fleets_certificate_names_the_urls_host_and_outlasts_a_restart),
        cmocka_unit_test(fleets_certificate_is_no_identity_on_the_link),
        cmocka_unit_test(fleets_certificate_is_renewed_with_no_restart),
        cmocka_unit_test(own_certificate_is_taken_up_when_its_files_change_unless_they_are_unfit),
        cmocka_unit_test(bad_setting_stops_the_server_and_says_why),
        cmocka_unit_test(server_with_https_off_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
