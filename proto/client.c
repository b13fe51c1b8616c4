#include "proto/client.h"

#include <assert.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/random.h"
#include "base/units.h"
#include "proto/endpoint.h"
#include "proto/renewal.h"
#include "proto/tls_session.h"
#include "proto/token.h"
#include "proto/x509.h"

enum { MAX_ANSWER_BYTES = LH_GIB, ENROLMENT_MS = LH_MINUTE_MS, TICK_MS = 200 };

struct lh_client {
    uv_loop_t loop;
    uv_timer_t timer;
    struct lh_tls *tls;
    struct lh_endpoint_list servers;
    size_t server;        // the one in use, or the next to try
    struct lh_link *link; // NULL once it has closed
    struct lh_error *why; // it closed
    bool has_opened, is_late;
    LH_VECTOR(struct lh_message *) inbox;
    size_t next_unread;
    uint64_t last_request;
    void (*on_wait)(void *context);
    void *wait_context;
};

// Each event stops the loop, so that a wait looks at its condition before the loop sleeps again.

static void on_opened(void *owner)
{
    struct lh_client *client = owner;
    client->has_opened = true;
    uv_stop(&client->loop);
}

static void on_received(void *owner, struct lh_message *message)
{
    struct lh_client *client = owner;
    if (!LH_PUSH(NULL, &client->inbox, message)) {
        lh_message_destroy(message);
        lh_link_refuse(client->link, lh_error_no_memory());
    }
    uv_stop(&client->loop);
}

static void on_drained(void *owner)
{
    uv_stop(&((struct lh_client *)owner)->loop);
}

static void on_closed(void *owner, struct lh_error *why)
{
    struct lh_client *client = owner;
    client->link = NULL;
    client->why = why;
    uv_stop(&client->loop);
}

static void on_late(uv_timer_t *timer)
{
    struct lh_client *client = timer->data;
    client->is_late = true;
    uv_stop(&client->loop);
}

static void on_tick(uv_timer_t *timer)
{
    struct lh_client *client = timer->data;
    client->on_wait(client->wait_context);
}

void lh_client_watch(struct lh_client *client, void (*on_wait)(void *context), void *context)
{
    client->on_wait = on_wait;
    client->wait_context = context;
}

static struct lh_error *reason_for_closing(const struct lh_client *client)
{
    assert(client->why); // it is NULL only once the client itself has closed the link
    return lh_error_new(client->why->code, "%s", client->why->message);
}

static void empty_inbox(struct lh_client *client)
{
    while (client->next_unread < client->inbox.count)
        lh_message_destroy(client->inbox.items[client->next_unread++]);
    client->next_unread = client->inbox.count = 0;
}

static struct lh_error *dial_one(struct lh_client *client, const char *server)
{
    static const struct lh_link_events events = {on_opened, on_received, on_drained, on_closed,
                                                 NULL};
    LH_TRY(lh_link_dial(&client->loop, client->tls, server, &events, client, &client->link));
    empty_inbox(client);
    lh_error_free(client->why);
    client->why = NULL;
    client->has_opened = false;
    while (client->link && !client->has_opened)
        uv_run(&client->loop, UV_RUN_ONCE);
    return client->has_opened ? NULL : reason_for_closing(client);
}

/// Takes both. A refusal says more than an absence does.
static struct lh_error *join_reasons(struct lh_error *first, struct lh_error *second)
{
    struct lh_error *both = lh_error_new(first->code == LH_UNAVAILABLE ? second->code : first->code,
                                         "%s; %s", first->message, second->message);
    lh_error_free(first);
    lh_error_free(second);
    return both;
}

static struct lh_error *dial(struct lh_client *client)
{
    struct lh_error *why = NULL;
    for (size_t tried = 0; tried < client->servers.count; tried++) {
        struct lh_error *err = dial_one(client, client->servers.items[client->server].text);
        if (!err) {
            lh_error_free(why);
            return NULL;
        }
        client->server = (client->server + 1) % client->servers.count;
        why = why ? join_reasons(why, err) : err;
    }
    return why;
}

static struct lh_error *create(const char *server, struct lh_client **created)
{
    struct lh_endpoint_list servers;
    LH_TRY(lh_endpoint_list_parse(server, &servers));
    struct lh_client *client = calloc(1, sizeof *client);
    LH_TRY_ALLOC(client);
    int status = uv_loop_init(&client->loop);
    if (status) {
        free(client);
        return lh_error_new(LH_FAILED, "cannot make an event loop: %s", uv_strerror(status));
    }
    uv_timer_init(&client->loop, &client->timer);
    client->timer.data = client;
    client->servers = servers;
    client->server = lh_random() % servers.count;
    *created = client;
    return NULL;
}

void lh_client_destroy(struct lh_client *client)
{
    if (!client)
        return;
    if (client->link)
        lh_link_close(client->link);
    uv_close((uv_handle_t *)&client->timer, NULL);
    while (uv_loop_alive(&client->loop))
        uv_run(&client->loop, UV_RUN_DEFAULT);
    uv_loop_close(&client->loop);
    empty_inbox(client);
    free(client->inbox.items);
    lh_error_free(client->why);
    lh_tls_destroy(client->tls);
    free(client);
}

static void release_client(struct lh_client **client)
{
    lh_client_destroy(*client);
}

static void release_message(struct lh_message **message)
{
    lh_message_destroy(*message);
}

struct lh_error *lh_client_connect(const struct lh_credentials *credentials,
                                   struct lh_client **client)
{
    LH_AUTO(release_client) struct lh_client *connecting = NULL;
    LH_TRY(create(credentials->server, &connecting));
    assert(connecting);
    LH_TRY(lh_tls_create_client(credentials, &connecting->tls));
    LH_TRY(dial(connecting));
    *client = connecting;
    connecting = NULL;
    return NULL;
}

void lh_client_send(struct lh_client *client, const Lh__Envelope *envelope)
{
    if (client->link)
        lh_link_send(client->link, envelope);
    while (client->link && lh_link_unsent_bytes(client->link))
        uv_run(&client->loop, UV_RUN_ONCE);
}

/// Waits for a message, for the link's end, or for the timer if it runs. `*message` may stay NULL.
static void await_message(struct lh_client *client, struct lh_message **message)
{
    while (client->link && !client->inbox.count && !client->is_late)
        uv_run(&client->loop, UV_RUN_ONCE);
    *message = client->inbox.count ? client->inbox.items[client->next_unread++] : NULL;
    if (client->next_unread == client->inbox.count)
        empty_inbox(client);
}

struct lh_error *lh_client_receive(struct lh_client *client, int64_t timeout_ms,
                                   struct lh_message **message)
{
    uv_update_time(&client->loop);
    uv_timer_start(&client->timer, on_late, (uint64_t)LH_MAX(timeout_ms, 0), 0);
    await_message(client, message);
    uv_timer_stop(&client->timer);
    client->is_late = false;
    if (*message)
        return NULL;
    if (!client->link)
        return reason_for_closing(client);
    return lh_error_new(LH_UNAVAILABLE, "the server sent nothing within %s",
                        lh_format_duration(timeout_ms).text);
}

/// There is no time limit: a query may take long, and the link notices a server that has died.
static struct lh_error *gather_reply(struct lh_client *client, struct lh_buffer *packed)
{
    for (bool is_whole = false; !is_whole;) {
        LH_AUTO(release_message) struct lh_message *message = NULL;
        await_message(client, &message);
        if (!message)
            return reason_for_closing(client);
        if (message->envelope->body_case != LH__ENVELOPE__BODY_REPLY)
            return lh_error_new(LH_MALFORMED, "the server sent something other than a reply");
        const Lh__Reply *reply = message->envelope->reply;
        if (reply->id != client->last_request)
            continue;
        if (reply->failure)
            return lh_error_of_failure(reply->failure);
        if (reply->piece.len > MAX_ANSWER_BYTES - packed->len)
            return lh_error_new(LH_LIMIT, "the answer is larger than 1 GiB; ask for less");
        lh_buffer_append(packed, reply->piece.data, reply->piece.len);
        is_whole = reply->last;
    }
    return lh_buffer_error(packed);
}

struct lh_error *lh_client_ask(struct lh_client *client, struct lh_arena *arena,
                               const Lh__Query *query, Lh__Answer **answer)
{
    // The loop has not run since the last call, so a hang-up has gone unnoticed.
    uv_run(&client->loop, UV_RUN_NOWAIT);
    if (!client->link)
        LH_TRY(dial(client));
    Lh__Request request = LH__REQUEST__INIT;
    request.id = ++client->last_request;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes question;
    LH_TRY(lh_pb_pack(&scratch, &query->base, &question));
    request.query = lh_pb_of_bytes(question);
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REQUEST;
    envelope.request = &request;
    lh_client_send(client, &envelope);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer packed = {0};
    if (client->on_wait)
        uv_timer_start(&client->timer, on_tick, TICK_MS, TICK_MS);
    struct lh_error *err = gather_reply(client, &packed);
    uv_timer_stop(&client->timer);
    LH_TRY(err);
    LH_TRY(lh_pb_unpack(arena, &lh__answer__descriptor, lh_buffer_bytes(&packed), answer));
    if ((int)(*answer)->body_case != (int)query->body_case)
        return lh_error_new(LH_MALFORMED, "the server answered another question");
    return NULL;
}

static struct lh_error *obtain_certificate(struct lh_client *client, struct lh_arena *arena,
                                           Lh__Enrol *enrol, struct lh_credentials *credentials)
{
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_ENROL;
    envelope.enrol = enrol;
    lh_client_send(client, &envelope);
    LH_AUTO(release_message) struct lh_message *message = NULL;
    LH_TRY(lh_client_receive(client, ENROLMENT_MS, &message));
    assert(message);
    if (message->envelope->body_case != LH__ENVELOPE__BODY_ENROLLED)
        return lh_error_new(LH_MALFORMED, "the server sent something other than a certificate");
    char *authority;
    LH_TRY(lh_x509_write(arena, client->tls->authority, &authority));
    credentials->authority = authority;
    credentials->server = lh_arena_strdup(arena, client->servers.items[0].text);
    for (size_t i = 1; credentials->server && i < client->servers.count; i++)
        credentials->server =
            lh_arena_printf(arena, "%s,%s", credentials->server, client->servers.items[i].text);
    credentials->certificate = lh_arena_strdup(arena, message->envelope->enrolled->certificate);
    LH_TRY_ALLOC(credentials->server && credentials->certificate);
    return NULL;
}

/// So that credentials that work are never replaced by ones that cannot.
static struct lh_error *check_usable(const struct lh_credentials *credentials)
{
    struct lh_tls *tls = NULL;
    struct lh_error *err = lh_tls_create_client(credentials, &tls);
    lh_tls_destroy(tls);
    return lh_error_wrap(err, "the server issued a useless certificate");
}

struct lh_error *lh_client_enrol(struct lh_arena *arena, const struct lh_enrolment *enrolment,
                                 struct lh_credentials *credentials)
{
    struct lh_token token;
    LH_TRY(lh_token_parse(enrolment->token, &token));
    LH_TRY(lh_name_check(enrolment->name));
    Lh__Enrol enrol = LH__ENROL__INIT;
    enrol.secret = (ProtobufCBinaryData){.len = sizeof token.secret, .data = token.secret};
    enrol.name = (char *)enrolment->name;
    enrol.as_agent = enrolment->as_agent;
    char *key;
    LH_TRY(lh_key_create(arena, &key, &enrol.certificate_request));
    *credentials = (struct lh_credentials){.key = key};
    LH_AUTO(release_client) struct lh_client *client = NULL;
    LH_TRY(create(enrolment->server, &client));
    assert(client);
    LH_TRY(lh_tls_create_newcomer(&token.authority, &client->tls));
    LH_TRY(dial(client));
    LH_TRY(obtain_certificate(client, arena, &enrol, credentials));
    return check_usable(credentials);
}

struct lh_error *lh_client_renew(struct lh_arena *arena, struct lh_credentials *credentials)
{
    char *key;
    Lh__Envelope request;
    LH_TRY(lh_renewal_begin(arena, &key, &request));
    LH_AUTO(release_client) struct lh_client *client = NULL;
    LH_TRY(lh_client_connect(credentials, &client));
    assert(client);
    lh_client_send(client, &request);
    LH_AUTO(release_message) struct lh_message *message = NULL;
    LH_TRY(lh_client_receive(client, ENROLMENT_MS, &message));
    assert(message);
    return lh_renewal_finish(arena, key, message->envelope, credentials);
}
