// All I/O and every event happen in take_turn, which the socket, the timer and an idle handle call.
// The public calls only change the state and ask for a turn. A turn does a bounded amount of work.
//
// A socket that is closed with unread input resets the connection, which can destroy its last
// output. So a link with something to tell ends in two stages, throwing away input in both: it
// flushes its queue, and then half-closes and lingers until the peer hangs up.
#include "proto/link.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/units.h"
#include "proto/dial.h"
#include "proto/frame.h"
#include "proto/tls_session.h"

enum { CHUNK_BYTES = 16 * LH_KIB, CHUNKS_PER_TURN = 32 };

enum stage { DIALLING, HANDSHAKING, OPEN, FLUSHING, LINGERING, CLOSED };

struct lh_link {
    struct lh_link_events events;
    void *owner;
    struct lh_tls *tls;
    struct lh_link_timing timing;
    struct lh_endpoint_text address;
    struct lh_identity peer;

    enum stage stage;
    struct lh_error *why; // set on leaving OPEN or an earlier stage
    bool is_accepted, is_paused, owes_drained;
    uint64_t stage_began_ms, last_heard_ms, last_spoke_ms; // by the loop's clock

    struct lh_frame_reader incoming;
    struct lh_frame_queue outgoing;

    struct lh_dial *dial;
    int fd;
    SSL *session;
    int polled_for, waits_for; // as the poll handle has it, and as this turn has found
    int references;            // one for each handle, and one for the dial
    uv_poll_t poll;            // initialised once there is a socket
    uv_timer_t timer;
    uv_idle_t next_turn;
};

static void take_turn(struct lh_link *link);

static uint64_t now_ms(const struct lh_link *link)
{
    return uv_now(link->timer.loop);
}

static void release(struct lh_link *link)
{
    if (--link->references)
        return;
    SSL_free(link->session);
    lh_close(&link->fd);
    lh_frame_reader_deinit(&link->incoming);
    lh_frame_queue_deinit(&link->outgoing);
    if (link->events.closed)
        link->events.closed(link->owner, link->why);
    free(link);
}

static void on_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void on_next_turn(uv_idle_t *next_turn)
{
    take_turn(next_turn->data);
}

static void ask_for_turn(struct lh_link *link)
{
    if (link->stage != DIALLING && link->stage != CLOSED)
        uv_idle_start(&link->next_turn, on_next_turn);
}

static void enter(struct lh_link *link, enum stage stage)
{
    uv_update_time(link->timer.loop);
    link->stage = stage;
    link->stage_began_ms = link->last_heard_ms = link->last_spoke_ms = now_ms(link);
    ask_for_turn(link);
}

/// The first reason for ending is the one that counts.
static void end_by(struct lh_link *link, enum stage stage, struct lh_error *why)
{
    if (link->stage <= OPEN)
        link->why = why;
    else
        lh_error_free(why);
    enter(link, stage);
}

static void close_now(struct lh_link *link, struct lh_error *why)
{
    end_by(link, CLOSED, why);
    if (link->dial)
        lh_dial_cancel(link->dial);
    if (link->poll.data)
        uv_close((uv_handle_t *)&link->poll, on_handle_closed);
    uv_close((uv_handle_t *)&link->timer, on_handle_closed);
    uv_close((uv_handle_t *)&link->next_turn, on_handle_closed);
}

static void linger(struct lh_link *link, struct lh_error *why)
{
    shutdown(link->fd, SHUT_WR);
    end_by(link, LINGERING, why);
}

/// If the peer is still there, TLS has written it an alert.
static void fail_tls(struct lh_link *link, struct lh_error *why)
{
    if (why->code == LH_UNAVAILABLE)
        close_now(link, why);
    else
        linger(link, why);
}

static size_t largest_frame_from(enum lh_role role)
{
    // A query is small, and a person's frames do not take turns for memory as reports do.
    enum { MAX_QUERY_FRAME_BYTES = 256 * LH_KIB };
    if (role == LH_ROLE_VIEWER || role == LH_ROLE_OPERATOR)
        return MAX_QUERY_FRAME_BYTES;
    return role == LH_ROLE_NONE ? LH_MAX_NEWCOMER_FRAME_BYTES : LH_MAX_FRAME_BYTES;
}

static void shake_hands(struct lh_link *link)
{
    struct lh_tls_step step;
    struct lh_error *err = lh_tls_handshake(link->session, &step);
    link->waits_for |= step.waits_for;
    if (err) {
        fail_tls(link, err);
    } else if (!step.waits_for) {
        link->peer = lh_tls_peer(link->session);
        link->incoming.max_bytes = largest_frame_from(link->peer.role);
        enter(link, OPEN);
        link->events.opened(link->owner);
    }
}

static void take_in(struct lh_link *link, struct lh_bytes bytes)
{
    link->last_heard_ms = now_ms(link);
    size_t expected_bytes = link->incoming.envelope_bytes;
    struct lh_message *message;
    struct lh_error *err = lh_frame_reader_feed(&link->incoming, bytes, &message);
    if (err) {
        lh_link_refuse(link, err);
    } else if (message && message->envelope->body_case == LH__ENVELOPE__BODY_GOODBYE) {
        close_now(link, lh_error_of_failure(message->envelope->goodbye));
        lh_message_destroy(message);
    } else if (message) {
        link->events.received(link->owner, message);
    } else if (link->events.expects && link->incoming.envelope_bytes != expected_bytes) {
        link->events.expects(link->owner, link->incoming.envelope_bytes);
    }
}

/// It reads no further than the end of a frame, so a pause leaves nothing here to hold back.
static void read_frames(struct lh_link *link)
{
    for (int chunks = 0; link->stage == OPEN && !link->is_paused; chunks++) {
        if (chunks == CHUNKS_PER_TURN) {
            // What is left may be inside OpenSSL, where the socket will not tell of it.
            ask_for_turn(link);
            link->waits_for |= UV_READABLE;
            return;
        }
        uint8_t chunk[CHUNK_BYTES];
        size_t wanted = lh_frame_reader_wants(&link->incoming);
        struct lh_tls_step step;
        struct lh_error *err =
            lh_tls_read(link->session, chunk, LH_MIN(wanted, sizeof chunk), &step);
        link->waits_for |= step.waits_for;
        if (err)
            fail_tls(link, err);
        if (!step.bytes)
            break;
        take_in(link, (struct lh_bytes){chunk, step.bytes});
    }
}

/// True once the queue is empty.
static bool write_frames(struct lh_link *link)
{
    for (int chunks = 0; lh_link_unsent_bytes(link); chunks++) {
        struct lh_tls_step step = {.waits_for = UV_WRITABLE};
        struct lh_error *err = NULL;
        if (chunks < CHUNKS_PER_TURN)
            err = lh_tls_write(link->session, lh_frame_queue_unwritten(&link->outgoing), &step);
        link->waits_for |= step.waits_for;
        if (err)
            fail_tls(link, err);
        if (!step.bytes)
            return false;
        lh_frame_queue_advance(&link->outgoing, step.bytes);
        link->last_spoke_ms = now_ms(link);
    }
    return true;
}

static uint64_t keep_alive_due_ms(const struct lh_link *link)
{
    bool is_quiet = link->stage == OPEN && !lh_link_unsent_bytes(link);
    return is_quiet ? link->last_spoke_ms + link->timing.keep_alive_ms : UINT64_MAX;
}

static void keep_alive(struct lh_link *link)
{
    if (now_ms(link) < keep_alive_due_ms(link))
        return;
    struct lh_error *err = lh_frame_queue_add(&link->outgoing, 0, &(uint8_t *){NULL});
    if (err)
        close_now(link, err);
}

static void exchange(struct lh_link *link)
{
    // Reading comes first: a write to a peer that has gone would hide the Goodbye that it left.
    read_frames(link);
    keep_alive(link);
    if (link->stage != OPEN || !write_frames(link) || !link->owes_drained)
        return;
    link->owes_drained = false;
    if (link->events.drained)
        link->events.drained(link->owner);
}

/// False once the peer has hung up.
static bool discard_input(struct lh_link *link)
{
    char unused[CHUNK_BYTES];
    ssize_t got = recv(link->fd, unused, sizeof unused, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        return false;
    link->waits_for |= UV_READABLE;
    return true;
}

static bool peer_has_everything(const struct lh_link *link)
{
    int unacknowledged;
    return ioctl(link->fd, SIOCOUTQ, &unacknowledged) == 0 && unacknowledged == 0;
}

static void flush(struct lh_link *link)
{
    discard_input(link);
    if (!write_frames(link))
        return;
    bool is_done = !link->why && peer_has_everything(link);
    lh_tls_end(link->session);
    if (is_done)
        close_now(link, NULL);
    else
        linger(link, NULL);
}

/// A pause or the peer's keep-alives would otherwise let it hold what waits for it for ever. A
/// server may rightly leave a client unread for long, so only the server keeps this deadline.
static uint64_t reading_deadline_ms(const struct lh_link *link)
{
    bool is_waiting = link->is_accepted && link->stage == OPEN && lh_link_unsent_bytes(link);
    return is_waiting ? link->last_spoke_ms + link->timing.silence_ms : UINT64_MAX;
}

/// When the link gives up unless something happens first.
static uint64_t deadline_ms(const struct lh_link *link)
{
    if (link->stage == HANDSHAKING)
        return link->stage_began_ms + link->timing.handshake_ms;
    if (link->stage != OPEN)
        return link->stage_began_ms + link->timing.closing_ms;
    if (link->is_paused)
        return reading_deadline_ms(link);
    // Anyone can be a newcomer, so talking earns one no more time.
    bool is_newcomer = link->peer.role == LH_ROLE_NONE;
    uint64_t since_ms = is_newcomer ? link->stage_began_ms : link->last_heard_ms;
    return LH_MIN(since_ms + link->timing.silence_ms, reading_deadline_ms(link));
}

static struct lh_error *error_of_lateness(const struct lh_link *link)
{
    const char *peer = lh_tls_other_end(link->tls);
    if (link->stage == HANDSHAKING)
        return lh_error_new(LH_UNAVAILABLE, "%s did not finish the TLS handshake within %s", peer,
                            lh_format_duration(link->timing.handshake_ms).text);
    if (now_ms(link) >= reading_deadline_ms(link))
        return lh_error_new(LH_LIMIT, "%s has read nothing for %s", peer,
                            lh_format_duration(link->timing.silence_ms).text);
    return lh_error_new(LH_UNAVAILABLE, "%s %s %s", peer,
                        link->peer.role == LH_ROLE_NONE ? "has had no certificate for"
                                                        : "has been silent for",
                        lh_format_duration(link->timing.silence_ms).text);
}

static void on_timer(uv_timer_t *timer)
{
    take_turn(timer->data);
}

static void on_socket_ready(uv_poll_t *poll, int status, LH_UNUSED int events)
{
    struct lh_link *link = poll->data;
    // libuv has stopped the handle. The next read or write will tell what is wrong.
    if (status < 0)
        link->polled_for = 0;
    take_turn(link);
}

static void await_next_event(struct lh_link *link)
{
    if (link->waits_for != link->polled_for)
        uv_poll_start(&link->poll, link->waits_for, on_socket_ready);
    link->polled_for = link->waits_for;
    uint64_t due_ms = LH_MIN(deadline_ms(link), keep_alive_due_ms(link));
    // Never 0, which libuv would run again and again without polling.
    uint64_t wait_ms = due_ms > now_ms(link) ? due_ms - now_ms(link) : 1;
    // Moving a timer among thousands misses the cache at each level of libuv's heap.
    if (!uv_is_active((uv_handle_t *)&link->timer) || uv_timer_get_due_in(&link->timer) != wait_ms)
        uv_timer_start(&link->timer, on_timer, wait_ms, 0);
}

static void take_turn(struct lh_link *link)
{
    uv_idle_stop(&link->next_turn);
    link->waits_for = 0;
    if (link->stage == HANDSHAKING)
        shake_hands(link);
    if (link->stage == OPEN)
        exchange(link);
    if (link->stage == FLUSHING)
        flush(link);
    if (link->stage == LINGERING && !discard_input(link))
        close_now(link, NULL);
    // After the I/O, so that a stall of our own is not taken for the peer's silence.
    if (link->stage != CLOSED && now_ms(link) >= deadline_ms(link))
        close_now(link, link->stage <= OPEN ? error_of_lateness(link) : NULL);
    if (link->stage != CLOSED)
        await_next_event(link);
}

/// Takes `fd`.
static struct lh_error *use_socket(struct lh_link *link, int fd)
{
    link->fd = fd;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    // What a peer is not reading waits here: the kernel's memory for TCP is shared and scarce.
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){CHUNK_BYTES}, sizeof(int));
    LH_TRY(lh_tls_begin(link->tls, fd, &link->session));
    int status = uv_poll_init(link->timer.loop, &link->poll, fd);
    if (status)
        return lh_error_new(LH_FAILED, "cannot watch a socket: %s", uv_strerror(status));
    link->poll.data = link;
    link->references++;
    enter(link, HANDSHAKING);
    return NULL;
}

static struct lh_link *create(uv_loop_t *loop, struct lh_tls *tls, const struct lh_endpoint *peer)
{
    struct lh_link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (struct lh_link){.tls = tls,
                             .timing = LH_LINK_USUAL_TIMING,
                             .address = lh_endpoint_format(peer),
                             .fd = -1,
                             .references = 2,
                             .timer.data = link,
                             .next_turn.data = link};
    uv_timer_init(loop, &link->timer);
    uv_idle_init(loop, &link->next_turn);
    return link;
}

/// A link that could not start closes with no owner to tell.
static struct lh_error *hand_over(struct lh_link *link, struct lh_error *err,
                                  const struct lh_link_events *events, void *owner,
                                  struct lh_link **started)
{
    if (err) {
        close_now(link, NULL);
        return err;
    }
    link->events = *events;
    link->owner = owner;
    *started = link;
    return NULL;
}

struct lh_error *lh_link_accept(uv_loop_t *loop, struct lh_tls *tls, int fd,
                                const struct lh_link_events *events, void *owner,
                                struct lh_link **link)
{
    struct sockaddr_storage address = {0};
    getpeername(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    struct lh_endpoint peer = lh_endpoint_of_socket((struct sockaddr *)&address);
    struct lh_link *accepted = create(loop, tls, &peer);
    if (!accepted) {
        lh_close(&fd);
        return lh_error_no_memory();
    }
    accepted->is_accepted = true;
    return hand_over(accepted, use_socket(accepted, fd), events, owner, link);
}

static void on_dialled(void *owner, int fd, struct lh_error *why)
{
    struct lh_link *link = owner;
    link->dial = NULL;
    if (fd >= 0)
        why = use_socket(link, fd);
    if (why)
        close_now(link, why);
    release(link);
}

struct lh_error *lh_link_dial(uv_loop_t *loop, struct lh_tls *tls, const char *server,
                              const struct lh_link_events *events, void *owner,
                              struct lh_link **link)
{
    struct lh_endpoint endpoint;
    LH_TRY(lh_endpoint_parse(server, &endpoint));
    struct lh_link *dialling = create(loop, tls, &endpoint);
    LH_TRY_ALLOC(dialling);
    struct lh_error *err = lh_dial_start(loop, &endpoint, on_dialled, dialling, &dialling->dial);
    dialling->references += !err;
    return hand_over(dialling, err, events, owner, link);
}

const struct lh_identity *lh_link_peer(const struct lh_link *link)
{
    return &link->peer;
}

struct lh_term lh_link_peer_term(const struct lh_link *link)
{
    return lh_tls_peer_term(link->session);
}

const char *lh_link_group(const struct lh_link *link)
{
    return lh_tls_group(link->session);
}

const char *lh_link_address(const struct lh_link *link)
{
    return link->address.text;
}

size_t lh_link_unsent_bytes(const struct lh_link *link)
{
    return lh_frame_queue_unwritten(&link->outgoing).len;
}

/// Room for an envelope in the queue, or NULL if the link is closing, now or already.
static uint8_t *make_room(struct lh_link *link, size_t len)
{
    if (link->stage > OPEN)
        return NULL;
    if (len <= LH_MAX_FRAME_BYTES && lh_link_unsent_bytes(link) + len > LH_MAX_UNSENT_BYTES) {
        close_now(link, lh_error_new(LH_LIMIT, "%s is not reading: %s wait to be sent",
                                     lh_tls_other_end(link->tls),
                                     lh_format_size((int64_t)lh_link_unsent_bytes(link)).text));
        return NULL;
    }
    if (!lh_link_unsent_bytes(link))
        link->last_spoke_ms = now_ms(link);
    uint8_t *room = NULL;
    struct lh_error *err = lh_frame_queue_add(&link->outgoing, len, &room);
    if (err)
        lh_link_refuse(link, err);
    link->owes_drained = true;
    ask_for_turn(link);
    return room;
}

void lh_link_send(struct lh_link *link, const Lh__Envelope *envelope)
{
    uint8_t *room = make_room(link, lh__envelope__get_packed_size(envelope));
    if (room)
        lh__envelope__pack(envelope, room);
}

void lh_link_send_packed(struct lh_link *link, struct lh_bytes envelope)
{
    uint8_t *room = make_room(link, envelope.len);
    if (room && envelope.len)
        memcpy(room, envelope.data, envelope.len);
}

void lh_link_pause(struct lh_link *link, bool paused)
{
    if (link->is_paused == paused)
        return;
    link->is_paused = paused;
    link->last_heard_ms = now_ms(link);
    ask_for_turn(link);
}

void lh_link_set_timing(struct lh_link *link, struct lh_link_timing timing)
{
    link->timing = timing;
    ask_for_turn(link);
}

static void queue_goodbye(struct lh_link *link, const struct lh_error *why)
{
    Lh__Failure goodbye = lh_failure_of_error(why);
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_GOODBYE;
    envelope.goodbye = &goodbye;
    uint8_t *room = NULL;
    // Without memory for it, the peer sees only that the link has closed.
    lh_error_free(
        lh_frame_queue_add(&link->outgoing, lh__envelope__get_packed_size(&envelope), &room));
    if (room)
        lh__envelope__pack(&envelope, room);
}

void lh_link_refuse(struct lh_link *link, struct lh_error *why)
{
    if (link->stage < OPEN) {
        close_now(link, why);
    } else if (link->stage == OPEN) {
        if (why)
            queue_goodbye(link, why);
        end_by(link, FLUSHING, why);
    } else {
        lh_error_free(why);
    }
}

void lh_link_close(struct lh_link *link)
{
    lh_link_refuse(link, NULL);
}
