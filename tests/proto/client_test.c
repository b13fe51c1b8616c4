#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/file.h"
#include "proto/client.h"
#include "proto/token.h"
#include "tests/proto/link_fixture.h"

/// What the server does with a query is chosen by the query's limit.
enum wish { IN_PIECES, FAIL, ANSWER_ANOTHER, ANSWER_AND_HANG_UP, HANG_UP, NOT_A_REPLY };

enum { NOTE_BYTES = 100000 };

/// It serves one link at a time on a thread of its own, as the client's calls block.
static struct {
    struct pair *pair;
    struct lh_authority authority;
    struct lh_token token;
    struct lh_arena arena;
    pthread_t thread;
    atomic_bool is_stopping, has_link;
    atomic_int enrol_count;
} server;

static void send_reply(Lh__Reply reply)
{
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPLY;
    envelope.reply = &reply;
    lh_link_send(server.pair->server.link, &envelope);
}

static void answer_in_pieces(uint64_t id, Lh__Answer__BodyCase member)
{
    char *note = memset(LH_NEW(&server.arena, char, NOTE_BYTES + 1), 'n', NOTE_BYTES);
    Lh__LeaksReply leaks = LH__LEAKS_REPLY__INIT;
    leaks.n_notes = 1;
    leaks.notes = &note;
    Lh__Answer answer = LH__ANSWER__INIT;
    answer.body_case = member;
    answer.leaks = &leaks;
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(&server.arena, &answer.base, &packed));
    Lh__Reply reply = LH__REPLY__INIT;
    reply.id = id + 100;
    reply.last = true;
    send_reply(reply);
    reply.id = id;
    reply.last = false;
    for (size_t at = 0; !reply.last; at += reply.piece.len) {
        struct lh_bytes piece = {packed.data + at, LH_MIN(packed.len - at, (size_t)999)};
        LH_PB_SET(&reply, piece, lh_pb_of_bytes(piece));
        reply.last = at + piece.len == packed.len;
        send_reply(reply);
    }
}

static void serve_request(const Lh__Request *request)
{
    Lh__Query *query = lh__query__unpack(NULL, request->query.len, request->query.data);
    enum wish wish = query->leaks->limit;
    lh__query__free_unpacked(query, NULL);
    Lh__Failure failure = lh_failure_of_error(&(struct lh_error){LH_NOT_FOUND, "no such service"});
    Lh__Reply failed = LH__REPLY__INIT;
    failed.id = request->id;
    failed.failure = &failure;
    Lh__Cancel cancel = LH__CANCEL__INIT;
    Lh__Envelope other = LH__ENVELOPE__INIT;
    other.body_case = LH__ENVELOPE__BODY_CANCEL;
    other.cancel = &cancel;
    if (wish == FAIL)
        send_reply(failed);
    if (wish == NOT_A_REPLY)
        lh_link_send(server.pair->server.link, &other);
    if (wish == ANSWER_ANOTHER)
        answer_in_pieces(request->id, LH__ANSWER__BODY__NOT_SET);
    if (wish == IN_PIECES || wish == ANSWER_AND_HANG_UP)
        answer_in_pieces(request->id, LH__ANSWER__BODY_LEAKS);
    if (wish == ANSWER_AND_HANG_UP || wish == HANG_UP)
        lh_link_close(server.pair->server.link);
}

static struct lh_error *serve_enrol(const Lh__Enrol *enrol)
{
    server.enrol_count++;
    if (memcmp(enrol->secret.data, server.token.secret, sizeof server.token.secret) != 0)
        return lh_error_new(LH_DENIED, "the token is unknown");
    struct lh_identity to = {.role = enrol->as_agent ? LH_ROLE_AGENT : LH_ROLE_OPERATOR};
    snprintf(to.name, sizeof to.name, "%s", enrol->name);
    char *key, *request = enrol->certificate_request;
    if (strcmp(enrol->name, "unlucky") == 0)
        LH_TRY(lh_key_create(&server.arena, &key, &request));
    Lh__Enrolled enrolled = LH__ENROLLED__INIT;
    LH_TRY(lh_authority_certify(&server.arena, &server.authority, request, &to, lh_now_unix_ms(),
                                lh_now_unix_ms(), &enrolled.certificate));
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_ENROLLED;
    envelope.enrolled = &enrolled;
    lh_link_send(server.pair->server.link, &envelope);
    return NULL;
}

static void on_received(void *owner, struct lh_message *message)
{
    struct end *end = owner;
    if (message->envelope->body_case == LH__ENVELOPE__BODY_REQUEST)
        serve_request(message->envelope->request);
    else if (message->envelope->body_case == LH__ENVELOPE__BODY_ENROL)
        lh_link_refuse(end->link, serve_enrol(message->envelope->enrol));
    else
        lh_link_send(end->link, message->envelope);
    lh_message_destroy(message);
}

static void *serve(LH_UNUSED void *unused)
{
    struct pair *pair = server.pair;
    struct lh_link_events events = recording_events;
    events.received = on_received;
    while (!server.is_stopping) {
        int fd = pair->server.link ? -1 : accept4(pair->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0) {
            lh_error_free(reason_of(pair, &pair->server));
            assert_ok(lh_link_accept(&pair->loop, pair->server_tls, fd, &events, &pair->server,
                                     &pair->server.link));
        }
        server.has_link = pair->server.link != NULL;
        pair_turn(pair, lh_now_boot_ms(), "clients");
    }
    return NULL;
}

static int start_server(LH_UNUSED void **state)
{
    server.authority = test_authority();
    assert_ok(lh_token_create(&server.authority, &server.token));
    struct lh_credentials own = test_credentials(&server.authority, LH_ROLE_SERVER);
    server.pair = pair_create(&own, NULL);
    return pthread_create(&server.thread, NULL, serve, NULL);
}

static int stop_server(LH_UNUSED void **state)
{
    server.is_stopping = true;
    pthread_join(server.thread, NULL);
    pair_destroy(server.pair);
    lh_arena_deinit(&server.arena);
    return 0;
}

static struct lh_client *connect_as(struct lh_credentials credentials)
{
    credentials.server = server.pair->address;
    struct lh_client *client = NULL;
    assert_ok(lh_client_connect(&credentials, &client));
    return client;
}

static struct lh_client *connect_viewer(void)
{
    return connect_as(test_credentials(&server.authority, LH_ROLE_VIEWER));
}

static struct lh_error *ask(struct lh_client *client, enum wish wish)
{
    Lh__Selection all = LH__SELECTION__INIT;
    Lh__LeaksQuery leaks = LH__LEAKS_QUERY__INIT;
    leaks.select = &all;
    leaks.limit = wish;
    Lh__Query query = LH__QUERY__INIT;
    query.body_case = LH__QUERY__BODY_LEAKS;
    query.leaks = &leaks;
    Lh__Answer *answer;
    LH_TRY(lh_client_ask(client, test_arena(), &query, &answer));
    assert_int_equal(strlen(answer->leaks->notes[0]), NOTE_BYTES);
    return NULL;
}

TEST(an_answer_is_joined_from_its_pieces_and_a_failure_keeps_its_code)
{
    struct lh_client *client = connect_viewer();
    assert_ok(ask(client, IN_PIECES));
    assert_fails(ask(client, FAIL), LH_NOT_FOUND, "no such service");
    assert_fails(ask(client, ANSWER_ANOTHER), LH_MALFORMED, "another question");
    assert_fails(ask(client, NOT_A_REPLY), LH_MALFORMED, "other than a reply");
    assert_ok(ask(client, IN_PIECES));
    lh_client_destroy(client);
}

TEST(after_a_hang_up_the_next_question_dials_again)
{
    struct lh_client *client = connect_viewer();
    assert_ok(ask(client, ANSWER_AND_HANG_UP));
    wait_until(!server.has_link);
    assert_ok(ask(client, IN_PIECES));
    assert_fails(ask(client, HANG_UP), LH_UNAVAILABLE, "the server closed");
    struct lh_message *message;
    assert_fails(lh_client_receive(client, LH_MINUTE_MS, &message), LH_UNAVAILABLE, "closed");
    assert_ok(ask(client, IN_PIECES));
    lh_client_destroy(client);
}

TEST(single_envelopes_go_and_come_and_waiting_has_a_limit)
{
    struct lh_client *client = connect_as(test_credentials(&server.authority, LH_ROLE_AGENT));
    struct lh_message *message;
    assert_fails(lh_client_receive(client, 5, &message), LH_UNAVAILABLE, "nothing within 5 ms");
    for (uint64_t id = 1; id <= 3; id++)
        lh_client_send(client, test_reply(id, LH_MIB));
    for (uint64_t id = 1; id <= 2; id++) {
        assert_ok(lh_client_receive(client, LH_MINUTE_MS, &message));
        assert_int_equal(message->envelope->reply->id, id);
        lh_message_destroy(message);
    }
    lh_client_destroy(client);
}

TEST(a_refused_certificate_shows_at_the_first_question)
{
    struct lh_client *client =
        connect_as(test_credentials_at(&server.authority, LH_ROLE_VIEWER, 0));
    assert_fails(ask(client, IN_PIECES), LH_DENIED, "expired");
    lh_client_destroy(client);
}

static struct lh_error *enrol(const struct lh_token *token, const char *name,
                              struct lh_credentials *credentials)
{
    struct lh_token_text text = lh_token_format(token);
    struct lh_enrolment enrolment = {server.pair->address, text.text, name, .as_agent = true};
    return lh_client_enrol(test_arena(), &enrolment, credentials);
}

TEST(a_token_yields_credentials_that_work)
{
    struct lh_credentials credentials;
    struct lh_identity identity;
    assert_ok(enrol(&server.token, "node-7", &credentials));
    assert_string_equal(credentials.server, server.pair->address);
    assert_string_equal(credentials.authority, server.authority.certificate);
    assert_ok(lh_certificate_identity(credentials.certificate, &identity));
    assert_int_equal(identity.role, LH_ROLE_AGENT);
    assert_string_equal(identity.name, "node-7");
    struct lh_client *client = connect_as(credentials);
    assert_ok(ask(client, IN_PIECES));
    lh_client_destroy(client);
}

TEST(the_secret_never_goes_to_another_server)
{
    struct lh_authority other = test_authority();
    struct lh_token token;
    assert_ok(lh_token_create(&other, &token));
    int enrol_count = server.enrol_count;
    assert_fails(enrol(&token, "node-7", &(struct lh_credentials){0}), LH_DENIED,
                 "the token is for another server");
    wait_until(!server.has_link);
    assert_int_equal(server.enrol_count, enrol_count);
}

TEST(a_failed_enrolment_says_why)
{
    struct lh_credentials credentials;
    struct lh_token guess = server.token;
    guess.secret[0] ^= 1;
    assert_fails(enrol(&guess, "node-7", &credentials), LH_DENIED, "the token is unknown");
    assert_fails(enrol(&server.token, "a node", &credentials), LH_USAGE, "not a name");
    assert_fails(enrol(&server.token, "unlucky", &credentials), LH_MALFORMED, "useless");
}

TEST(with_no_server_connecting_fails)
{
    struct lh_credentials credentials = test_credentials(&server.authority, LH_ROLE_VIEWER);
    LH_AUTO(lh_close) int listener = test_listen(&credentials.server);
    assert_int_equal(shutdown(listener, SHUT_RDWR), 0);
    struct lh_client *client = NULL;
    assert_fails(lh_client_connect(&credentials, &client), LH_UNAVAILABLE, credentials.server);
    assert_null(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_is_joined_from_its_pieces_and_a_failure_keeps_its_code),
        cmocka_unit_test(after_a_hang_up_the_next_question_dials_again),
        cmocka_unit_test(single_envelopes_go_and_come_and_waiting_has_a_limit),
        cmocka_unit_test(a_refused_certificate_shows_at_the_first_question),
        cmocka_unit_test(a_token_yields_credentials_that_work),
        cmocka_unit_test(the_secret_never_goes_to_another_server),
        cmocka_unit_test(a_failed_enrolment_says_why),
        cmocka_unit_test(with_no_server_connecting_fails),
    };
    return cmocka_run_group_tests(tests, start_server, stop_server);
}
