#include "tests/server/web/https_client.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/endpoint.h"
#include "proto/x509.h"

enum { PATIENCE_SECONDS = 90 };

static struct https_server https_server_at(const char *url, const char *authority)
{
    struct lh_endpoint endpoint;
    assert_true(lh_text_starts_with(url, "https://"));
    const char *address = url + strlen("https://");
    int len = (int)strcspn(address, "/");
    assert_ok(lh_endpoint_parse(test_text("%.*s", len, address), &endpoint));
    return (struct https_server){test_text("https://%.*s", len, address), authority,
                                 test_text("%s", endpoint.host), endpoint.port};
}

struct https_server https_server_of(struct site *site)
{
    return https_server_at(site_ask(site, query_of(LH__QUERY__BODY_STATUS))->status->web_url,
                           site->operator_credentials.authority);
}

struct https_connection https_dial(struct https_server server, const char *from)
{
    signal(SIGPIPE, SIG_IGN);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET};
    assert_int_equal(inet_pton(AF_INET, from ? from : "127.0.0.1", &address.sin_addr), 1);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience), 0);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(server.port);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return (struct https_connection){.fd = fd};
}

bool https_shake_hands(struct https_server server, int version, struct https_connection *connection)
{
    LH_AUTO(lh_x509_release) X509 *authority = NULL;
    assert_ok(lh_x509_read(server.authority, &authority));
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    assert_true(context && X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL *ssl = connection->ssl = SSL_new(context);
    SSL_CTX_free(context);
    assert_true(ssl && SSL_set_max_proto_version(ssl, version) && SSL_set1_host(ssl, server.host) &&
                SSL_set_fd(ssl, connection->fd));
    return SSL_connect(ssl) == 1;
}

struct https_connection https_connect(struct https_server server)
{
    struct https_connection connection = https_dial(server, NULL);
    assert_true(https_shake_hands(server, 0, &connection));
    return connection;
}

void https_close(struct https_connection *connection)
{
    SSL_free(connection->ssl);
    connection->ssl = NULL;
    lh_close(&connection->fd);
}

bool https_write(struct https_connection *connection, const char *text)
{
    return SSL_write(connection->ssl, text, (int)strlen(text)) > 0;
}

const char *https_request(const char *line, const char *headers, const char *body)
{
    return test_text("%s HTTP/1.1\r\nHost: leaks.test\r\nContent-Length: %zu\r\n%s\r\n%s", line,
                     strlen(body), headers, body);
}

struct https_reply https_read(struct https_connection *connection)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer head = {0};
    while (!lh_text_ends_with(lh_buffer_text(&head), "\r\n\r\n")) {
        char byte;
        if (SSL_read(connection->ssl, &byte, 1) != 1)
            return (struct https_reply){0};
        lh_buffer_append(&head, &byte, 1);
    }
    struct https_reply reply = {.head = test_text("%s", lh_buffer_text(&head))};
    reply.status = (int)strtol(reply.head + strlen("HTTP/1.1 "), NULL, 10);
    size_t len = strtoul(https_header(reply, "Content-Length") ?: "0", NULL, 10), got;
    reply.body = LH_NEW(test_arena(), char, len + 1);
    for (size_t at = 0; at < len && SSL_read_ex(connection->ssl, reply.body + at, len - at, &got);)
        at += got;
    return reply;
}

bool https_has_ended(const struct https_connection *connection)
{
    return poll(&(struct pollfd){.fd = connection->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

struct https_reply https_ask(struct https_server server, const char *line, const char *headers)
{
    LH_AUTO(https_close) struct https_connection connection = https_connect(server);
    assert_true(https_write(&connection, https_request(line, headers, "")));
    return https_read(&connection);
}

char *https_header(struct https_reply reply, const char *name)
{
    const char *start = test_text("\r\n%s: ", name), *at = strcasestr(reply.head, start);
    if (!at)
        return NULL;
    at += strlen(start);
    return test_text("%.*s", (int)strcspn(at, "\r"), at);
}

Lh__TokenReply *https_token(struct site *site, const char *role, const char *name, int64_t life_ms)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOKEN);
    query->token->role = (char *)role;
    query->token->name = (char *)name;
    query->token->lifetime_ms = life_ms;
    LH_PB_SET(query->token, api, true);
    return site_ask(site, query)->token;
}

const char *https_bearer(const char *token)
{
    return test_text("Authorization: Bearer %s\r\n", token);
}

const char *https_log_in(struct https_server server, const char *link)
{
    struct https_reply reply = https_ask(server, test_text("GET %s", strstr(link, "/login")), "");
    assert_int_equal(reply.status, 303);
    const char *cookie = https_header(reply, "Set-Cookie");
    return test_text("Cookie: other=1; %.*s\r\n", (int)strcspn(cookie, ";"), cookie);
}
