#include "server/web/connections.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <poll.h>
#include <stdlib.h>

#include "base/log.h"
#include "proto/audit.h"
#include "proto/endpoint.h"
#include "server/hub/handshakes.h"
#include "server/web/reply.h"

enum {
    TICK_MICROSECONDS = 250000,
    SLOWEST_BYTES_PER_MS = 128, // at which a response must be read, beyond the timeout
    SHARE_BYTES = 2 * LH_MIB,   // of the memory for unread responses, for each connection allowed
    // evhttp has no limit of its own on a chunk's first line, or on what follows a request.
    MAX_UNPARSED_BYTES = WEB_MAX_BODY_BYTES + 8 * WEB_MAX_HEAD_BYTES,
};

enum stage {
    STAGE_UNUSED, // it has no socket yet
    STAGE_IDLE,
    STAGE_READING, // a handshake or a request
    STAGE_WORKING,
    STAGE_WRITING,
    STAGE_ENDING,
};

/// It belongs to its SSL, since the freeing of that is the only word that evhttp gives of the end
/// of a connection that never made a request.
struct connection {
    struct connections *all;
    LIST_ENTRY(connection) among_all;
    struct bufferevent *stream;
    struct event *arrival;
    struct handshake counted;
    struct caller peer;
    int fd;
    enum stage stage;
    int64_t deadline_boot_ms;
    struct call *call; // while it is working
    size_t held_bytes; // by its response, while it is writing
};

struct connections {
    struct connections_plan plan;
    LIST_HEAD(, connection) list;
    struct handshakes counted;
    struct event *tick;
    struct connection *next; // made ahead for the next to arrive
    int ssl_index;
};

static void enter(struct connection *connection, enum stage stage, int64_t extra_ms)
{
    if (connection->stage == STAGE_ENDING)
        return;
    connection->stage = stage;
    connection->deadline_boot_ms = lh_now_boot_ms() + connection->all->plan.timeout_ms + extra_ms;
}

/// evhttp then fails to read or write, and frees it.
static void cut_off(struct connection *connection)
{
    connection->stage = STAGE_ENDING;
    handshakes_remove(&connection->all->counted, &connection->counted);
    // What it has not read is dropped with the socket, and does not linger in the kernel.
    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    shutdown(connection->fd, SHUT_RDWR);
    if (connection->call)
        connection->call->is_cancelled = true;
}

static void refuse(struct connection *connection, const char *why)
{
    porter_note(connection->all->plan.door->porter, &connection->peer, connection->counted.source,
                AUDIT_CONNECT, why);
    cut_off(connection);
}

static void on_ssl_freed(LH_UNUSED void *ssl, void *own, LH_UNUSED CRYPTO_EX_DATA *data,
                         LH_UNUSED int index, LH_UNUSED long number, LH_UNUSED void *context)
{
    struct connection *connection = own;
    if (!connection)
        return;
    if (connection->call) {
        connection->call->is_cancelled = true;
        connection->call->connection = NULL;
    }
    handshakes_remove(&connection->all->counted, &connection->counted);
    LIST_REMOVE(connection, among_all);
    if (connection->arrival)
        event_free(connection->arrival);
    free(connection);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *own)
{
    struct connection *connection = own;
    if (!change->n_added)
        return;
    if (connection->stage == STAGE_IDLE)
        enter(connection, STAGE_READING, 0);
    if (evbuffer_get_length(input) > MAX_UNPARSED_BYTES)
        refuse(connection, "it sent an HTTPS request that is too large");
}

/// What is written while no call is in hand is evhttp's own.
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *own)
{
    const struct connection *connection = own;
    if (change->n_added && (connection->stage == STAGE_IDLE || connection->stage == STAGE_READING))
        reply_restate_refusal(output);
}

/// At the cap the oldest makes way, but not one that is being served: that goes to the back.
static void count_in(struct connection *connection)
{
    struct handshakes *counted = &connection->all->counted;
    struct handshake *ousted;
    if (!handshakes_add(counted, &connection->counted, &ousted)) {
        refuse(connection, "its address has too many HTTPS connections (half of the server's "
                           "max-web-connections)");
        return;
    }
    if (!ousted)
        return;
    struct connection *oldest = LH_CONTAINER_OF(ousted, struct connection, counted);
    bool is_served = oldest->stage == STAGE_WORKING || oldest->stage == STAGE_WRITING;
    refuse(is_served ? connection : oldest,
           "there are too many HTTPS connections (the server's max-web-connections)");
    if (is_served && !handshakes_add(counted, &oldest->counted, &ousted))
        cut_off(oldest);
}

/// Runs as soon as evhttp has given the stream its socket.
static void on_arrival(LH_UNUSED evutil_socket_t none, LH_UNUSED short what, void *own)
{
    struct connection *connection = own;
    connection->fd = bufferevent_getfd(connection->stream);
    struct sockaddr_storage address = {0};
    getpeername(connection->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    snprintf(connection->peer.address, sizeof connection->peer.address, "%.*s",
             (int)sizeof connection->peer.address - 1,
             lh_endpoint_of_socket((struct sockaddr *)&address).host);
    connection->counted.source = handshake_source(&address);
    enter(connection, STAGE_READING, 0);
    count_in(connection);
    if (connection->all->next)
        evconnlistener_enable(connection->all->plan.listener);
}

/// NULL if there is no memory.
static struct connection *make_connection(struct connections *all)
{
    SSL *ssl = SSL_new(all->plan.tls);
    struct connection *connection = calloc(1, sizeof *connection);
    if (!ssl || !connection || !SSL_set_ex_data(ssl, all->ssl_index, connection)) {
        SSL_free(ssl);
        free(connection);
        return NULL;
    }
    *connection = (struct connection){.all = all, .fd = -1};
    LIST_INSERT_HEAD(&all->list, connection, among_all);
    // It takes the SSL even if it fails.
    struct bufferevent *stream = bufferevent_openssl_socket_new(
        all->plan.base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    if (!stream)
        return NULL;
    connection->stream = stream;
    connection->arrival = event_new(all->plan.base, -1, 0, on_arrival, connection);
    if (connection->arrival &&
        evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection) &&
        evbuffer_add_cb(bufferevent_get_output(stream), on_output, connection))
        return connection;
    bufferevent_free(stream);
    return NULL;
}

/// Given NULL, evhttp would serve plaintext. So a stream is always made ahead, and nothing is
/// accepted while there is none. Nor is anything until this one has been counted, or evhttp would
/// empty the whole backlog into our descriptors.
static struct bufferevent *on_accept(LH_UNUSED struct event_base *base, void *own)
{
    struct connections *all = own;
    struct connection *connection = all->next;
    all->next = make_connection(all);
    evconnlistener_disable(all->plan.listener);
    event_active(connection->arrival, 0, 0);
    return connection->stream;
}

/// Such as a lack of descriptors. The socket stays readable, so it rests until the next tick.
static void on_accept_failure(struct evconnlistener *listener, LH_UNUSED void *http)
{
    lh_log_error(LH_LOG_DEBUG, lh_error_errno(errno, "accept"), "cannot take a web connection");
    evconnlistener_disable(listener);
}

/// evhttp does not read while it waits for a response, so it would not notice.
static bool has_left(const struct connection *connection)
{
    return poll(&(struct pollfd){.fd = connection->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

static void check(struct connection *connection, int64_t now_boot_ms)
{
    if (connection->stage == STAGE_WORKING) {
        if (door_has_shut_out(connection->all->plan.door, connection->call))
            cut_off(connection);
        else if (has_left(connection))
            connection->call->is_cancelled = true;
    } else if (connection->stage != STAGE_UNUSED && now_boot_ms > connection->deadline_boot_ms) {
        cut_off(connection);
    }
}

static void on_tick(LH_UNUSED evutil_socket_t none, LH_UNUSED short what, void *own)
{
    struct connections *all = own;
    int64_t now_boot_ms = lh_now_boot_ms();
    for (struct connection *connection = LIST_FIRST(&all->list); connection;
         connection = LIST_NEXT(connection, among_all))
        check(connection, now_boot_ms);
    if (all->next || (all->next = make_connection(all)))
        evconnlistener_enable(all->plan.listener);
}

struct lh_error *connections_create(struct connections_plan plan, struct connections **created)
{
    struct connections *all = *created = calloc(1, sizeof *all);
    LH_TRY_ALLOC(all);
    all->plan = plan;
    handshakes_init(&all->counted, plan.most);
    all->ssl_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, on_ssl_freed);
    all->tick = event_new(plan.base, -1, EV_PERSIST, on_tick, all);
    LH_TRY_ALLOC(all->ssl_index >= 0 && all->tick && (all->next = make_connection(all)));
    LH_TRY_ALLOC(!event_add(all->tick, &(struct timeval){.tv_usec = TICK_MICROSECONDS}));
    evhttp_set_bevcb(plan.http, on_accept, all);
    evconnlistener_set_error_cb(plan.listener, on_accept_failure);
    return NULL;
}

void connections_stop(struct connections *all)
{
    if (!all)
        return;
    for (struct connection *connection = LIST_FIRST(&all->list); connection;
         connection = LIST_NEXT(connection, among_all))
        if (connection->call)
            connection->call->is_cancelled = true;
    if (all->tick)
        event_free(all->tick);
    if (all->next)
        bufferevent_free(all->next->stream);
}

void connections_destroy(struct connections *all)
{
    if (!all)
        return;
    CRYPTO_free_ex_index(CRYPTO_EX_INDEX_SSL, all->ssl_index);
    handshakes_deinit(&all->counted);
    free(all);
}

bool connections_begin_call(struct connections *all, struct evhttp_request *request,
                            struct call *call)
{
    SSL *ssl = bufferevent_openssl_get_ssl(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
    struct connection *connection = ssl ? SSL_get_ex_data(ssl, all->ssl_index) : NULL;
    if (!connection)
        return false;
    connection->call = call;
    call->connection = connection;
    call->caller = connection->peer;
    call->source = connection->counted.source;
    call->is_cancelled = connection->stage == STAGE_ENDING;
    enter(connection, STAGE_WORKING, 0);
    return true;
}

static void on_sent(LH_UNUSED struct evhttp_request *request, void *connection)
{
    enter(connection, STAGE_IDLE, 0);
}

/// A response keeps its memory until it is read. So that readers who dawdle cannot pile up large
/// ones, the largest make way for a new one.
static void make_room(struct connections *all, size_t wanted_bytes)
{
    while (wanted_bytes > SHARE_BYTES) {
        size_t total_bytes = wanted_bytes;
        struct connection *largest = NULL;
        for (struct connection *each = LIST_FIRST(&all->list); each;
             each = LIST_NEXT(each, among_all)) {
            if (each->stage != STAGE_WRITING || each->held_bytes <= SHARE_BYTES)
                continue;
            total_bytes += each->held_bytes;
            largest = largest && largest->held_bytes > each->held_bytes ? largest : each;
        }
        if (!largest || total_bytes <= all->plan.most * SHARE_BYTES)
            return;
        refuse(largest,
               "too many large HTTPS responses wait to be read (the server's max-web-connections)");
    }
}

void connections_end_call(struct evhttp_request *request, struct call *call)
{
    struct connection *connection = call->connection;
    if (!connection)
        return;
    connection->call = NULL;
    connection->held_bytes = call->arena.reserved_bytes;
    make_room(connection->all, connection->held_bytes);
    enter(connection, STAGE_WRITING, (int64_t)(call->response.body.len / SLOWEST_BYTES_PER_MS));
    evhttp_request_set_on_complete_cb(request, on_sent, connection);
}
