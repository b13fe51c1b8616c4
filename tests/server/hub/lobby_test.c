// Agents that connect while many others wait to have their reports read.
#include <openssl/ssl.h>

#include "proto/frame.h"
#include "server/hub/intake.h"
#include "tests/server/site.h"

enum { FRAME_BYTES = 2 * LH_MIB, READ_AT_ONCE = 4, NAMES = 3 };

static SSL_CTX *context_of(struct lh_credentials credentials)
{
    const char *path = test_text("%s/identity.pem", test_folder());
    FILE *file = fopen(path, "w");
    fprintf(file, "%s%s", credentials.certificate, credentials.key);
    assert_int_equal(fclose(file), 0);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    assert_int_equal(SSL_CTX_use_certificate_file(context, path, SSL_FILETYPE_PEM), 1);
    assert_int_equal(SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM), 1);
    return context;
}

/// Sends a large frame's header, and no more.
static BIO *begin_frame(SSL_CTX *context, const char *server)
{
    LH_AUTO(lh_frame_queue_deinit) struct lh_frame_queue queue = {0};
    assert_ok(lh_frame_queue_add(&queue, FRAME_BYTES, &(uint8_t *){NULL}));
    BIO *connection = BIO_new_ssl_connect(context);
    BIO_set_conn_hostname(connection, server);
    BIO_set_conn_mode(connection, BIO_SOCK_NODELAY);
    assert_int_equal(
        BIO_write(connection, lh_frame_queue_unwritten(&queue).data, LH_FRAME_HEADER_BYTES),
        LH_FRAME_HEADER_BYTES);
    return connection;
}

static bool is_queued_on_connecting(struct fake_agent *agent)
{
    fake_agent_greet(agent);
    struct lh_message *message;
    assert_ok(lh_client_receive(agent->client, LH_MINUTE_MS, &message));
    bool is_queued = message->envelope->body_case == LH__ENVELOPE__BODY_QUEUED;
    lh_message_destroy(message);
    return is_queued;
}

TEST(newcomers_are_queued_behind_a_long_line_and_welcomed_once_it_is_short)
{
    struct site site = site_start_with("tls-groups = P-256\n");
    struct fake_agent early = fake_agent_start(&site, "early", NULL);
    struct fake_agent late = fake_agent_start(&site, "late", NULL);
    struct fake_agent fickle = fake_agent_start(&site, "fickle", NULL);
    SSL_CTX *contexts[NAMES]; // as one name may not have so many connections
    for (int i = 0; i < NAMES; i++)
        contexts[i] = context_of(site_join(&site, "agent", test_text("slow%d", i)));
    // With some to spare, for those that use up their turn on a slow machine.
    BIO *line[INTAKE_LONG_LINE + 4 * READ_AT_ONCE];
    for (size_t i = 0; i < LH_COUNT(line); i++)
        line[i] = begin_frame(contexts[i % NAMES], site.operator_credentials.server);

    wait_until(is_queued_on_connecting(&fickle));
    assert_true(is_queued_on_connecting(&late));
    fake_agent_stop(&fickle);
    assert_null(fake_agent_report(&early, report_new())->refused);

    for (size_t i = 0; i < LH_COUNT(line); i++)
        BIO_free_all(line[i]);
    fake_agent_expect(&late, LH__ENVELOPE__BODY_WELCOME);
    assert_null(fake_agent_report(&late, report_new())->refused);
    fake_agent_stop(&late);
    fake_agent_stop(&early);
    for (int i = 0; i < NAMES; i++)
        SSL_CTX_free(contexts[i]);
    site_stop(&site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(newcomers_are_queued_behind_a_long_line_and_welcomed_once_it_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
