// Who is let in, and what each end is told when one is not.
#include <unistd.h>

#include "base/file.h"
#include "proto/tls.h"
#include "proto/tls_session.h"
#include "tests/proto/link_fixture.h"

static struct pair *connect_with(struct lh_credentials server, struct lh_credentials client)
{
    struct pair *pair = pair_create(&server, &client);
    pair_dial(pair, &pair->client);
    pair_accept(pair, &pair->server);
    return pair;
}

static void assert_denied(struct pair *pair, const char *server_says, const char *client_says)
{
    lh_link_send(pair->client.link, test_reply(1, LH_MIB));
    assert_fails(reason_of(pair, &pair->client), LH_DENIED, client_says);
    assert_fails(reason_of(pair, &pair->server), LH_DENIED, server_says);
    assert_false(pair->server.has_opened);
    assert_int_equal(pair->server.received.count, 0);
    pair_destroy(pair);
}

TEST(a_client_of_another_ca_is_refused)
{
    struct lh_authority ours = test_authority(), theirs = test_authority();
    struct lh_credentials stranger = test_credentials(&theirs, LH_ROLE_OPERATOR);
    stranger.authority = ours.certificate;
    assert_denied(connect_with(test_credentials(&ours, LH_ROLE_SERVER), stranger),
                  "the client's certificate is from another CA",
                  "the server refused our certificate, as it trusts another CA");
}

TEST(a_server_of_another_ca_is_refused)
{
    struct lh_authority ours = test_authority(), theirs = test_authority();
    assert_denied(connect_with(test_credentials(&theirs, LH_ROLE_SERVER),
                               test_credentials(&ours, LH_ROLE_AGENT)),
                  "the client refused our certificate",
                  "the server's certificate is from another CA");
}

TEST(a_certificate_that_only_names_our_ca_is_refused)
{
    struct lh_authority ours = test_authority();
    struct lh_authority forged = {.certificate = ours.certificate, .key = test_authority().key};
    assert_denied(connect_with(test_credentials(&ours, LH_ROLE_SERVER),
                               test_credentials(&forged, LH_ROLE_OPERATOR)),
                  "signature", "the server refused our certificate");
}

TEST(no_client_certificate_passes_as_a_server_nor_the_reverse)
{
    struct lh_authority authority = test_authority();
    for (enum lh_role role = LH_ROLE_AGENT; role <= LH_ROLE_OPERATOR; role++)
        assert_denied(connect_with(test_credentials(&authority, role),
                                   test_credentials(&authority, LH_ROLE_AGENT)),
                      "another role", "not issued for a server");
    struct lh_credentials server = test_credentials(&authority, LH_ROLE_SERVER);
    assert_denied(connect_with(server, server), "not issued for a node or a person",
                  "another role");
}

TEST(an_expired_certificate_is_refused_at_either_end)
{
    struct lh_authority authority = test_authority();
    int64_t long_ago = lh_now_unix_ms() - 731 * LH_DAY_MS;
    assert_denied(connect_with(test_credentials(&authority, LH_ROLE_SERVER),
                               test_credentials_at(&authority, LH_ROLE_AGENT, long_ago)),
                  "the client's certificate has expired", "our certificate, as it has expired");
    assert_denied(connect_with(test_credentials_at(&authority, LH_ROLE_SERVER, long_ago),
                               test_credentials(&authority, LH_ROLE_AGENT)),
                  "our certificate, as it has expired", "the server's certificate has expired");
}

TEST(clocks_may_differ_by_up_to_a_day)
{
    struct lh_authority authority = test_authority();
    int64_t now = lh_now_unix_ms();
    struct lh_credentials server =
        test_credentials_at(&authority, LH_ROLE_SERVER, now - LH_USUAL_LIFETIME_MS + LH_DAY_MS);
    struct pair *pair =
        connect_with(server, test_credentials_at(&authority, LH_ROLE_AGENT, now + 23 * LH_HOUR_MS));
    run_until(pair, pair->server.has_opened && pair->client.has_opened);
    pair_destroy(pair);
    assert_denied(
        connect_with(server, test_credentials_at(&authority, LH_ROLE_AGENT, now + 25 * LH_HOUR_MS)),
        "not valid yet", "clocks");
}

static struct pair *connect_newcomer(struct lh_credentials server, const char *pinned_authority)
{
    struct lh_fingerprint pinned;
    assert_ok(lh_certificate_fingerprint(pinned_authority, &pinned));
    struct pair *pair = pair_create(&server, NULL);
    assert_ok(lh_tls_create_newcomer(&pinned, &pair->client_tls));
    pair_dial(pair, &pair->client);
    pair_accept(pair, &pair->server);
    return pair;
}

TEST(a_newcomer_has_no_role_and_may_send_only_small_frames)
{
    struct lh_authority authority = test_authority();
    struct pair *pair =
        connect_newcomer(test_credentials(&authority, LH_ROLE_SERVER), authority.certificate);
    lh_link_send(pair->client.link, test_reply(1, 100));
    run_until(pair, pair->server.received.count);
    assert_int_equal(lh_link_peer(pair->server.link)->role, LH_ROLE_NONE);
    lh_link_send(pair->client.link, test_reply(1, LH_MAX_NEWCOMER_FRAME_BYTES));
    assert_fails(reason_of(pair, &pair->client), LH_LIMIT, "the limit is 16384");
    pair_destroy(pair);
}

TEST(a_newcomer_cannot_stay_by_talking)
{
    struct lh_authority authority = test_authority();
    struct pair *pair =
        connect_newcomer(test_credentials(&authority, LH_ROLE_SERVER), authority.certificate);
    struct lh_link_timing brisk = LH_LINK_USUAL_TIMING;
    brisk.keep_alive_ms = 1;
    lh_link_set_timing(pair->client.link, brisk);
    brisk.silence_ms = 200;
    lh_link_set_timing(pair->server.link, brisk);
    assert_fails(reason_of(pair, &pair->server), LH_UNAVAILABLE, "no certificate");
    pair_destroy(pair);
}

TEST(a_newcomer_is_not_fooled_by_a_server_that_only_shows_the_pinned_ca)
{
    struct lh_authority ours = test_authority(), theirs = test_authority();
    struct lh_credentials impostor = test_credentials(&theirs, LH_ROLE_SERVER);
    impostor.authority = ours.certificate;
    assert_denied(connect_newcomer(impostor, ours.certificate), "refused", "another CA");
    assert_denied(connect_newcomer(test_credentials(&ours, LH_ROLE_AGENT), ours.certificate),
                  "refused", "not issued for a server");
}

TEST(older_tls_is_refused)
{
    struct pair *pair = pair_of_one_fleet();
    assert_true(SSL_CTX_set_min_proto_version(pair->client_tls->context, TLS1_2_VERSION));
    assert_true(SSL_CTX_set_max_proto_version(pair->client_tls->context, TLS1_2_VERSION));
    pair_dial(pair, &pair->client);
    pair_accept(pair, &pair->server);
    assert_fails(reason_of(pair, &pair->server), LH_UNSUPPORTED, "does not speak TLS 1.3");
    pair_destroy(pair);
}

TEST(no_server_is_reported_with_its_address)
{
    struct pair *pair = pair_of_one_fleet();
    // The port stays ours, but nothing listens on it.
    assert_int_equal(shutdown(pair->listener, SHUT_RDWR), 0);
    pair_dial(pair, &pair->client);
    assert_fails(reason_of(pair, &pair->client), LH_UNAVAILABLE,
                 test_text("no server answers at %s: connection refused", pair->address));
    assert_fails(lh_link_dial(&pair->loop, pair->client_tls, "a b", &recording_events,
                              &pair->client, &pair->client.link),
                 LH_USAGE, "not an address");
    pair_destroy(pair);
}

static void write_and_half_close(int fd, const char *text)
{
    assert_ok(lh_write_all(fd, lh_bytes_of_text(text)));
    assert_int_equal(shutdown(fd, SHUT_WR), 0);
}

TEST(a_server_that_is_not_tls_is_named_as_such)
{
    struct pair *pair = pair_of_one_fleet();
    pair_dial(pair, &pair->client);
    LH_AUTO(lh_close) int fd = pair_accept_socket(pair);
    write_and_half_close(fd, "HTTP/1.1 400 Bad Request\r\n\r\n");
    assert_fails(reason_of(pair, &pair->client), LH_MALFORMED, "the server does not speak TLS");
    pair_destroy(pair);
}

TEST(a_client_that_is_not_tls_is_named_as_such)
{
    static const struct {
        const char *sent;
        enum lh_code code;
        const char *words;
    } cases[] = {
        {"GET / HTTP/1.1\r\n\r\n", LH_MALFORMED, "the client speaks HTTP"},
        {"SSH-2.0-something\r\n", LH_MALFORMED, "the client does not speak TLS"},
        {"", LH_UNAVAILABLE, "during the TLS handshake"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct pair *pair = pair_of_one_fleet();
        LH_AUTO(lh_close) int fd = pair_connect_plainly(pair);
        write_and_half_close(fd, cases[i].sent);
        assert_fails(reason_of(pair, &pair->server), cases[i].code, cases[i].words);
        pair_destroy(pair);
    }
}

TEST(a_handshake_that_never_ends_is_given_up)
{
    struct pair *pair = pair_of_one_fleet();
    LH_AUTO(lh_close) int fd = pair_connect_plainly(pair);
    assert_ok(lh_write_all(fd, lh_bytes_of_text("\x16\x03")));
    struct lh_link_timing hasty = LH_LINK_USUAL_TIMING;
    hasty.handshake_ms = 30;
    lh_link_set_timing(pair->server.link, hasty);
    assert_fails(reason_of(pair, &pair->server), LH_UNAVAILABLE, "handshake within 30 ms");
    pair_destroy(pair);
}

TEST(a_descriptor_that_cannot_be_watched_is_closed_with_no_event)
{
    struct pair *pair = pair_of_one_fleet();
    int fd = open(test_folder(), O_RDONLY | O_CLOEXEC);
    assert_fails(lh_link_accept(&pair->loop, pair->server_tls, fd, &recording_events, &pair->server,
                                &pair->server.link),
                 LH_FAILED, "cannot watch");
    pair_destroy(pair);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
}

TEST(credentials_that_do_not_fit_together_are_refused_at_once)
{
    struct lh_authority authority = test_authority();
    struct lh_credentials credentials = test_credentials(&authority, LH_ROLE_AGENT);
    struct lh_tls *tls;
    credentials.key = authority.key;
    assert_fails(lh_tls_create_client(&credentials, &tls), LH_MALFORMED, "does not belong");
    credentials.authority = "junk";
    assert_fails(lh_tls_create_server(&credentials, &tls), LH_MALFORMED, "the CA: not a cert");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_client_of_another_ca_is_refused),
        cmocka_unit_test(a_server_of_another_ca_is_refused),
        cmocka_unit_test(a_certificate_that_only_names_our_ca_is_refused),
        cmocka_unit_test(no_client_certificate_passes_as_a_server_nor_the_reverse),
        cmocka_unit_test(an_expired_certificate_is_refused_at_either_end),
        cmocka_unit_test(clocks_may_differ_by_up_to_a_day),
        cmocka_unit_test(a_newcomer_has_no_role_and_may_send_only_small_frames),
        cmocka_unit_test(a_newcomer_cannot_stay_by_talking),
        cmocka_unit_test(a_newcomer_is_not_fooled_by_a_server_that_only_shows_the_pinned_ca),
        cmocka_unit_test(older_tls_is_refused),
        cmocka_unit_test(no_server_is_reported_with_its_address),
        cmocka_unit_test(a_server_that_is_not_tls_is_named_as_such),
        cmocka_unit_test(a_client_that_is_not_tls_is_named_as_such),
        cmocka_unit_test(a_handshake_that_never_ends_is_given_up),
        cmocka_unit_test(a_descriptor_that_cannot_be_watched_is_closed_with_no_event),
        cmocka_unit_test(credentials_that_do_not_fit_together_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
