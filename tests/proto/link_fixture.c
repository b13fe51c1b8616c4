#include "tests/proto/link_fixture.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "proto/endpoint.h"

struct lh_authority test_authority(void)
{
    struct lh_authority authority;
    assert_ok(lh_authority_create(test_arena(), lh_now_unix_ms(), &authority));
    return authority;
}

struct lh_credentials test_credentials_at(const struct lh_authority *authority, enum lh_role role,
                                          int64_t issued_unix_ms)
{
    struct lh_identity identity = {.role = role};
    snprintf(identity.name, sizeof identity.name, "some-%s", lh_role_name(role));
    char *key, *request, *certificate;
    assert_ok(lh_key_create(test_arena(), &key, &request));
    assert_ok(lh_authority_certify(test_arena(), authority, request, &identity, issued_unix_ms,
                                   issued_unix_ms, &certificate));
    return (struct lh_credentials){"127.0.0.1:7421", authority->certificate, certificate, key,
                                   NULL};
}

struct lh_credentials test_credentials(const struct lh_authority *authority, enum lh_role role)
{
    return test_credentials_at(authority, role, lh_now_unix_ms());
}

int test_listen(const char **address)
{
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(listen(fd, SOMAXCONN), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    struct lh_endpoint endpoint = lh_endpoint_of_socket((struct sockaddr *)&own);
    *address = test_text("%s", lh_endpoint_format(&endpoint).text);
    return fd;
}

static void on_opened(void *owner)
{
    ((struct end *)owner)->has_opened = true;
}

static void on_received(void *owner, struct lh_message *message)
{
    struct end *end = owner;
    assert_true(LH_PUSH(test_arena(), &end->received, message));
    if (end->on_received)
        end->on_received(end);
}

static void on_drained(void *owner)
{
    ((struct end *)owner)->drained_count++;
}

static void on_closed(void *owner, struct lh_error *why)
{
    struct end *end = owner;
    assert_non_null(end->link);
    end->link = NULL;
    end->why = why;
}

const struct lh_link_events recording_events = {on_opened, on_received, on_drained, on_closed,
                                                NULL};

struct pair *pair_create(const struct lh_credentials *server, const struct lh_credentials *client)
{
    struct pair *pair = LH_NEW(test_arena(), struct pair, 1);
    assert_non_null(pair);
    assert_int_equal(uv_loop_init(&pair->loop), 0);
    pair->listener = test_listen(&pair->address);
    assert_ok(lh_tls_create_server(server, &pair->server_tls));
    if (client)
        assert_ok(lh_tls_create_client(client, &pair->client_tls));
    return pair;
}

void pair_dial(struct pair *pair, struct end *end)
{
    assert_ok(lh_link_dial(&pair->loop, pair->client_tls, pair->address, &recording_events, end,
                           &end->link));
}

int pair_accept_socket(struct pair *pair)
{
    int fd;
    run_until(pair, (fd = accept4(pair->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0);
    return fd;
}

void pair_accept(struct pair *pair, struct end *end)
{
    assert_ok(lh_link_accept(&pair->loop, pair->server_tls, pair_accept_socket(pair),
                             &recording_events, end, &end->link));
}

int pair_connect_plainly(struct pair *pair)
{
    struct sockaddr_in address;
    socklen_t len = sizeof address;
    assert_int_equal(getsockname(pair->listener, (struct sockaddr *)&address, &len), 0);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, len), 0);
    pair_accept(pair, &pair->server);
    return fd;
}

struct pair *pair_of_one_fleet(void)
{
    struct lh_authority authority = test_authority();
    struct lh_credentials server = test_credentials(&authority, LH_ROLE_SERVER);
    struct lh_credentials agent = test_credentials(&authority, LH_ROLE_AGENT);
    return pair_create(&server, &agent);
}

struct pair *pair_opened(void)
{
    struct pair *pair = pair_of_one_fleet();
    pair_dial(pair, &pair->client);
    pair_accept(pair, &pair->server);
    run_until(pair, pair->server.has_opened && pair->client.has_opened);
    return pair;
}

void pair_destroy(struct pair *pair)
{
    struct end *ends[] = {&pair->server, &pair->client};
    for (size_t i = 0; i < LH_COUNT(ends); i++)
        if (ends[i]->link)
            lh_link_close(ends[i]->link);
    run_until(pair, !uv_loop_alive(&pair->loop));
    assert_int_equal(uv_loop_close(&pair->loop), 0);
    for (size_t i = 0; i < LH_COUNT(ends); i++) {
        assert_null(ends[i]->link);
        lh_error_free(ends[i]->why);
        for (size_t j = 0; j < ends[i]->received.count; j++)
            lh_message_destroy(ends[i]->received.items[j]);
    }
    close(pair->listener);
    lh_tls_destroy(pair->server_tls);
    lh_tls_destroy(pair->client_tls);
}

void pair_turn(struct pair *pair, int64_t began_boot_ms, const char *what)
{
    if (lh_now_boot_ms() - began_boot_ms > LH_MINUTE_MS)
        fail_msg("waited in vain for %s", what);
    if (uv_backend_timeout(&pair->loop))
        poll(&(struct pollfd){uv_backend_fd(&pair->loop), POLLIN, 0}, 1, 1);
    uv_run(&pair->loop, UV_RUN_NOWAIT);
}

struct lh_error *reason_of(struct pair *pair, struct end *end)
{
    run_until(pair, !end->link);
    struct lh_error *why = end->why;
    end->why = NULL;
    return why;
}

Lh__Envelope *test_reply(uint64_t id, size_t piece_bytes)
{
    Lh__Envelope *envelope = lh_pb_new(test_arena(), &lh__envelope__descriptor);
    Lh__Reply *reply = lh_pb_new(test_arena(), &lh__reply__descriptor);
    uint8_t *piece = LH_NEW(test_arena(), uint8_t, piece_bytes);
    assert_true(envelope && reply && piece);
    for (size_t i = 0; i < piece_bytes; i++)
        piece[i] = (uint8_t)lh_hash_mix(id + i);
    reply->id = id;
    LH_PB_SET(reply, piece, ((ProtobufCBinaryData){piece_bytes, piece}));
    envelope->body_case = LH__ENVELOPE__BODY_REPLY;
    envelope->reply = reply;
    return envelope;
}
