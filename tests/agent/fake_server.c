#include "tests/agent/fake_server.h"

#include <netinet/in.h>
#include <signal.h>

#include "base/file.h"
#include "proto/token.h"
#include "tests/support/check.h"

static char *issue(struct fake_server *server, const char *request, struct lh_identity to)
{
    char *certificate;
    assert_ok(lh_authority_certify(test_arena(), &server->authority, request, &to, lh_now_unix_ms(),
                                   lh_now_unix_ms(), &certificate));
    return certificate;
}

void fake_server_init(struct fake_server *server)
{
    signal(SIGPIPE, SIG_IGN);
    *server = (struct fake_server){0};
    assert_int_equal(uv_loop_init(&server->loop), 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(server->listener, (struct sockaddr *)&address, len), 0);
    assert_int_equal(listen(server->listener, 8), 0);
    assert_int_equal(getsockname(server->listener, (struct sockaddr *)&address, &len), 0);
    server->address = test_text("127.0.0.1:%d", ntohs(address.sin_port));

    char *key, *request;
    struct lh_token token;
    assert_ok(lh_authority_create(test_arena(), lh_now_unix_ms(), &server->authority));
    assert_ok(lh_key_create(test_arena(), &key, &request));
    struct lh_credentials credentials = {
        server->address, server->authority.certificate,
        issue(server, request, (struct lh_identity){LH_ROLE_SERVER, "test"}), key, NULL};
    assert_ok(lh_tls_create_server(&credentials, &server->tls));
    assert_ok(lh_token_create(&server->authority, &token));
    server->token = test_text("%s", lh_token_format(&token).text);
}

void fake_server_hang_up(struct fake_server *server)
{
    if (server->link)
        lh_link_close(server->link);
    uv_run(&server->loop, UV_RUN_DEFAULT);
}

void fake_server_deinit(struct fake_server *server)
{
    lh_close(&server->listener);
    fake_server_hang_up(server);
    assert_int_equal(uv_loop_close(&server->loop), 0);
    lh_tls_destroy(server->tls);
    fake_store_deinit(&server->store);
}

static void *keep(const ProtobufCMessage *message)
{
    struct lh_bytes packed;
    void *copy;
    assert_ok(lh_pb_pack(test_arena(), message, &packed));
    assert_ok(lh_pb_unpack(test_arena(), message->descriptor, packed, &copy));
    return copy;
}

static void on_received(void *owner, struct lh_message *message)
{
    struct fake_server *server = owner;
    const Lh__Envelope *in = message->envelope;
    Lh__Envelope out = LH__ENVELOPE__INIT;
    Lh__Enrolled enrolled = LH__ENROLLED__INIT;
    Lh__Welcome welcome = LH__WELCOME__INIT;
    if (in->body_case == LH__ENVELOPE__BODY_ENROL) {
        assert_true(in->enrol->as_agent);
        server->enrolments++;
        struct lh_identity node = {.role = LH_ROLE_AGENT};
        snprintf(node.name, sizeof node.name, "%s", in->enrol->name);
        enrolled.certificate = issue(server, in->enrol->certificate_request, node);
        out.body_case = LH__ENVELOPE__BODY_ENROLLED;
        out.enrolled = &enrolled;
    } else if (in->body_case == LH__ENVELOPE__BODY_HELLO) {
        server->hellos++;
        server->hello = keep(&in->hello->base);
        if (server->hellos % 2) { // as a busy server does
            out.body_case = LH__ENVELOPE__BODY_QUEUED;
            out.queued = &(Lh__Queued)LH__QUEUED__INIT;
            lh_link_send(server->link, &out);
        }
        welcome.version = LH_VERSION;
        out.body_case = LH__ENVELOPE__BODY_WELCOME;
        out.welcome = &welcome;
    } else if (in->body_case == LH__ENVELOPE__BODY_RESULT && in->result->piece &&
               in->result->id < server->command_count) {
        server->earlier_piece_bytes += in->result->piece->data.len;
    } else if (in->body_case == LH__ENVELOPE__BODY_RESULT) {
        assert_int_equal(in->result->id, server->command_count);
        server->result = keep(&in->result->base);
    } else if (server->holds_acks) {
        server->held_reports++;
        server->held_snapshots += in->report->n_snapshots;
    } else {
        assert_int_equal(in->body_case, LH__ENVELOPE__BODY_REPORT);
        out.body_case = LH__ENVELOPE__BODY_ACK;
        out.ack = fake_store_add(&server->store, in->report);
    }
    if (out.body_case)
        lh_link_send(server->link, &out);
    lh_message_destroy(message);
}

static void on_opened(LH_UNUSED void *owner)
{
}

static void on_closed(void *owner, struct lh_error *why)
{
    ((struct fake_server *)owner)->link = NULL;
    lh_error_free(why);
}

bool fake_server_poll(struct fake_server *server)
{
    static const struct lh_link_events events = {
        .opened = on_opened, .received = on_received, .closed = on_closed};
    int fd = server->link ? -1 : accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0)
        assert_ok(lh_link_accept(&server->loop, server->tls, fd, &events, server, &server->link));
    for (int turn = 0; turn < 4; turn++)
        uv_run(&server->loop, UV_RUN_NOWAIT);
    return true;
}

void fake_server_send(struct fake_server *server, Lh__Command command)
{
    command.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&lh__command__descriptor);
    command.id = ++server->command_count;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_COMMAND;
    envelope.command = &command;
    server->result = NULL;
    lh_link_send(server->link, &envelope);
}

Lh__CommandResult *fake_server_ask(struct fake_server *server, Lh__Command command)
{
    fake_server_send(server, command);
    wait_until(fake_server_poll(server) && server->result);
    return server->result;
}
