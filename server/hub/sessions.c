#include "server/hub/sessions.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "server/hub/nap.h"

enum {
    MOST_WORK_OUTSTANDING = 16,
    MOST_BYTES_OUTSTANDING = 4 * LH_MIB,
    MOST_BYTES_UNSENT = LH_MIB,
    SMALL_FRAME_BYTES = 4 * LH_KIB,
    MOST_COMMIT_WAIT_MS = 1000,
    SESSIONS_FOR_A_MS_OF_WAIT = 3,
    MOST_WORK_THAT_WAITS = 4,
    HURRY_MS = 1000,
};

enum stage {
    STAGE_NEW,
    STAGE_AWAITING, // its Enrol or Hello is being worked on
    STAGE_RENEWING,
    STAGE_WELCOMED, // an agent in the roster
};

struct session {
    struct sessions *all;
    uint64_t number;
    struct lh_link *link;
    struct lh_identity peer;
    struct visit visit;
    enum stage stage;
    bool may_have_units, is_in_lobby;
    TAILQ_ENTRY(session) in_lobby;
    size_t work_outstanding, bytes_outstanding;
    size_t commands_outstanding;
    struct claim claim; // for the frame that is arriving
    struct letter *unsent, **unsent_end;
};

static void pace(struct session *session)
{
    lh_link_pause(session->link, session->stage == STAGE_AWAITING ||
                                     session->stage == STAGE_RENEWING || session->visit.is_held ||
                                     session->claim.state == CLAIM_WAITING ||
                                     session->work_outstanding >= MOST_WORK_OUTSTANDING ||
                                     session->bytes_outstanding >= MOST_BYTES_OUTSTANDING);
}

void sessions_resume(struct visit *visit)
{
    pace(LH_CONTAINER_OF(visit, struct session, visit));
}

static void on_turn_timer(uv_timer_t *timer);
static void on_drained(void *owner);

static void leave_lobby(struct session *session)
{
    if (session->is_in_lobby)
        TAILQ_REMOVE(&session->all->lobby, session, in_lobby);
    session->is_in_lobby = false;
}

static void give_turns(struct sessions *all)
{
    struct claim *claim;
    while (intake_has_line(&all->intake) &&
           (claim = intake_grant(&all->intake, work_queue_bytes(all->ingest), uv_now(all->loop))))
        pace(LH_CONTAINER_OF(claim, struct session, claim));
    // One at a time, as it joins the line only later. Its reports bring the next calls.
    struct session *newcomer = TAILQ_FIRST(&all->lobby);
    if (newcomer && !intake_is_crowded(&all->intake)) {
        leave_lobby(newcomer);
        on_drained(newcomer);
    }
    if (!intake_has_line(&all->intake) && TAILQ_EMPTY(&all->lobby))
        return;
    work_queue_hurry(all->ingest);
    uv_handle_t *timer = (uv_handle_t *)&all->turn_timer;
    if (!uv_is_active(timer) && !uv_is_closing(timer))
        uv_timer_start(&all->turn_timer, on_turn_timer, LH_SECOND_MS, 0);
}

static void on_turn_timer(uv_timer_t *timer)
{
    struct sessions *all = timer->data;
    for (struct claim *claim; (claim = intake_find_overdue(&all->intake, uv_now(all->loop)));) {
        intake_release(&all->intake, claim);
        lh_link_refuse(LH_CONTAINER_OF(claim, struct session, claim)->link,
                       lh_error_new(LH_UNAVAILABLE,
                                    "a report took over %s to arrive while other nodes waited",
                                    lh_format_duration(INTAKE_TURN_MS).text));
    }
    give_turns(all);
}

static void on_expects(void *owner, size_t frame_bytes)
{
    struct session *session = owner;
    if (session->peer.role != LH_ROLE_AGENT)
        return;
    intake_release(&session->all->intake, &session->claim);
    // So a hello or a command's result never waits behind other nodes' large reports.
    if (!frame_bytes || (frame_bytes <= SMALL_FRAME_BYTES && !session->work_outstanding))
        return;
    intake_claim(&session->all->intake, &session->claim, frame_bytes);
    give_turns(session->all);
    pace(session);
}

/// A commit costs as much as many reports, so in a large fleet they wait for one another. Those of
/// an agent that is catching up, or that someone has given a command, do not.
static int64_t commit_wait_ms(const struct session *session)
{
    if (session->commands_outstanding || session->work_outstanding > MOST_WORK_THAT_WAITS)
        return 0;
    size_t wait_ms = session->all->by_number.count / SESSIONS_FOR_A_MS_OF_WAIT;
    return (int64_t)LH_MIN(wait_ms, MOST_COMMIT_WAIT_MS);
}

static void shorten_naps(struct sessions *all)
{
    all->hurried_until_ms = uv_now(all->loop) + HURRY_MS;
}

static void hand_over(struct session *session, struct work_queue *queue, struct lh_message *message)
{
    session->work_outstanding++;
    session->bytes_outstanding += message->frame_bytes;
    if (session->work_outstanding > MOST_WORK_THAT_WAITS)
        shorten_naps(session->all);
    struct lh_error *err =
        work_queue_add(queue, session->number, &session->visit.caller, message,
                       queue == session->all->ingest ? commit_wait_ms(session) : 0);
    if (err)
        lh_link_refuse(session->link, err);
    else
        pace(session);
}

static void fail_request(struct session *session, uint64_t id, struct lh_error *why)
{
    Lh__Failure failure = lh_failure_of_error(why);
    Lh__Reply reply = LH__REPLY__INIT;
    reply.id = id;
    reply.last = true;
    reply.failure = &failure;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPLY;
    envelope.reply = &reply;
    lh_link_send(session->link, &envelope);
    lh_error_free(why);
}

// Each of the next four takes the message, unless it returns why the peer may not send it.

static struct lh_error *hear_newcomer(struct session *session, struct lh_message *message)
{
    if (message->envelope->body_case != LH__ENVELOPE__BODY_ENROL || session->stage != STAGE_NEW)
        return lh_error_new(LH_DENIED, "a client certificate is needed; join with the command "
                                       "that 'leakhound token' prints");
    session->stage = STAGE_AWAITING;
    hand_over(session, session->all->requests, message);
    return NULL;
}

static struct lh_error *hear_agent(struct session *session, struct lh_message *message)
{
    Lh__Envelope__BodyCase body = message->envelope->body_case;
    if (body == LH__ENVELOPE__BODY_HELLO && session->stage == STAGE_NEW) {
        if (message->envelope->hello->was_displaced &&
            roster_is_connected(session->all->roster, session->peer.name))
            return gate_refuse_duplicate(&session->visit);
        session->stage = STAGE_AWAITING;
        session->may_have_units = message->envelope->hello->may_have_units;
        hand_over(session, session->all->ingest, message);
    } else if (body == LH__ENVELOPE__BODY_REPORT && session->stage == STAGE_WELCOMED) {
        hand_over(session, session->all->ingest, message);
    } else if (body == LH__ENVELOPE__BODY_RESULT && session->stage == STAGE_WELCOMED) {
        session->commands_outstanding -= session->commands_outstanding > 0;
        size_t frame_bytes = message->frame_bytes;
        // A dump's pieces come no faster than an operator asks for them, and are not stored.
        if (!roster_take_result(session->all->roster, session->number, message))
            gate_count_result(session->all->gate, &session->visit, frame_bytes);
        pace(session);
    } else {
        return lh_error_new(LH_DENIED, "an agent's certificate is only for a hello and then "
                                       "reports; a person joins with 'leakhound login'");
    }
    return NULL;
}

static struct lh_error *hear_person(struct session *session, struct lh_message *message)
{
    const Lh__Envelope *envelope = message->envelope;
    if (envelope->body_case == LH__ENVELOPE__BODY_REQUEST) {
        struct lh_error *too_fast = gate_count_query(session->all->gate, &session->visit);
        if (too_fast) {
            fail_request(session, envelope->request->id, too_fast);
            lh_message_destroy(message);
        } else {
            hand_over(session, session->all->requests, message);
        }
    } else if (envelope->body_case == LH__ENVELOPE__BODY_CANCEL) {
        work_queue_cancel(session->all->requests, session->number, &envelope->cancel->id);
        lh_message_destroy(message);
    } else {
        return lh_error_new(LH_DENIED, "a certificate with the role %s is only for queries",
                            lh_role_name(session->peer.role));
    }
    return NULL;
}

static struct lh_error *hear(struct session *session, struct lh_message *message)
{
    LH_TRY(gate_hear(session->all->gate, &session->visit, message));
    if (session->peer.role == LH_ROLE_NONE)
        return hear_newcomer(session, message);
    if (message->envelope->body_case == LH__ENVELOPE__BODY_RENEW && session->stage == STAGE_NEW) {
        session->stage = STAGE_RENEWING;
        hand_over(session, session->all->requests, message);
        return NULL;
    }
    return session->peer.role == LH_ROLE_AGENT ? hear_agent(session, message)
                                               : hear_person(session, message);
}

static void on_received(void *owner, struct lh_message *message)
{
    struct session *session = owner;
    intake_release(&session->all->intake, &session->claim);
    struct lh_error *err = hear(session, message);
    if (err) {
        lh_message_destroy(message);
        lh_link_refuse(session->link, err);
    }
    give_turns(session->all);
}

/// The newer connection wins: the older is usually a dead one that has not timed out yet. If it is
/// alive, its agent hears that it was displaced and does not do the same in turn.
static void welcome(struct session *session)
{
    uint64_t replaced = 0;
    struct lh_error *err = roster_join(session->all->roster, session->peer.name, session->number,
                                       session->may_have_units, &replaced);
    if (err) {
        lh_link_refuse(session->link, err);
        return;
    }
    session->stage = STAGE_WELCOMED;
    session->all->welcomed_count++;
    lh_log(door_log_count(&session->all->door_log, true),
           "%s connected from %s, with the TLS group %s", session->peer.name,
           lh_link_address(session->link), lh_link_group(session->link));
    struct session *older = lh_map_get(&session->all->by_number, replaced);
    if (older)
        lh_link_refuse(older->link,
                       lh_error_new(LH_DISPLACED, "another agent connected as %s, from %s",
                                    session->peer.name, lh_link_address(session->link)));
}

static void send_letter(struct session *session, struct letter *letter)
{
    if (letter->refusal) {
        lh_link_refuse(session->link, letter->refusal);
        letter->refusal = NULL;
        return;
    }
    if (session->stage == STAGE_AWAITING && session->peer.role == LH_ROLE_AGENT)
        welcome(session);
    lh_link_send_packed(session->link, (struct lh_bytes){letter->envelope, letter->len});
    if (session->peer.role == LH_ROLE_NONE || session->stage == STAGE_RENEWING) {
        lh_link_close(session->link);
    } else if (letter->ends_work) {
        session->work_outstanding--;
        session->bytes_outstanding -= letter->origin.frame_bytes;
        pace(session);
    } else if (session->peer.role == LH_ROLE_AGENT) {
        session->commands_outstanding++;
        shorten_naps(session->all);
        if (session->work_outstanding)
            work_queue_hurry(session->all->ingest);
    }
}

static void on_drained(void *owner)
{
    struct session *session = owner;
    while (session->unsent && !session->is_in_lobby &&
           lh_link_unsent_bytes(session->link) < MOST_BYTES_UNSENT) {
        struct letter *letter = session->unsent;
        session->unsent = letter->next;
        if (!session->unsent)
            session->unsent_end = &session->unsent;
        send_letter(session, letter);
        letter_destroy(letter);
    }
}

static void queue_if_crowded(struct session *session)
{
    struct sessions *all = session->all;
    if (session->is_in_lobby || (TAILQ_EMPTY(&all->lobby) && !intake_is_crowded(&all->intake)))
        return;
    session->is_in_lobby = true;
    TAILQ_INSERT_TAIL(&all->lobby, session, in_lobby);
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_QUEUED;
    envelope.queued = &(Lh__Queued)LH__QUEUED__INIT;
    lh_link_send(session->link, &envelope);
}

void sessions_deliver(void *sessions, struct letter *letter)
{
    give_turns(sessions);
    struct session *session =
        lh_map_get(&((struct sessions *)sessions)->by_number, letter->origin.session);
    if (!session) {
        letter_destroy(letter);
        return;
    }
    if (session->stage == STAGE_AWAITING && session->peer.role == LH_ROLE_AGENT && !letter->refusal)
        queue_if_crowded(session);
    *session->unsent_end = letter;
    session->unsent_end = &letter->next;
    on_drained(session);
}

static void on_opened(void *owner)
{
    struct session *session = owner;
    session->peer = *lh_link_peer(session->link);
    struct lh_error *err = gate_identify(session->all->gate, &session->visit, &session->peer,
                                         lh_link_peer_term(session->link));
    if (err)
        lh_link_refuse(session->link, err);
}

static void log_closing(const struct session *session, struct lh_error *why, bool is_news)
{
    const char *who = *session->peer.name ? session->peer.name : lh_link_address(session->link);
    if (why && why->code != LH_UNAVAILABLE)
        lh_log_error(is_news ? LH_LOG_WARNING : LH_LOG_DEBUG, why, "closed the connection of %s",
                     who);
    else
        lh_log_error(session->stage == STAGE_WELCOMED
                         ? door_log_count(&session->all->door_log, false)
                         : LH_LOG_DEBUG,
                     why, "%s disconnected", who);
}

static void on_closed(void *owner, struct lh_error *why)
{
    struct session *session = owner;
    log_closing(session, why, gate_leave(session->all->gate, &session->visit, why));
    intake_release(&session->all->intake, &session->claim);
    leave_lobby(session);
    session->all->welcomed_count -= session->stage == STAGE_WELCOMED;
    if (session->stage == STAGE_WELCOMED)
        roster_leave(session->all->roster, session->peer.name, session->number);
    else if (session->work_outstanding)
        work_queue_cancel(session->all->requests, session->number, NULL);
    lh_map_remove(&session->all->by_number, session->number);
    for (struct letter *letter; (letter = session->unsent); letter_destroy(letter))
        session->unsent = letter->next;
    free(session);
}

static void on_before_poll(uv_prepare_t *nap)
{
    struct sessions *all = nap->data;
    unsigned ms =
        nap_ms((struct nap_facts){.sessions = all->by_number.count,
                                  .welcomed_agents = all->welcomed_count,
                                  .intake = &all->intake,
                                  .has_work_due = !uv_backend_timeout(all->loop),
                                  .is_hurried = uv_now(all->loop) < all->hurried_until_ms});
    if (!ms)
        return;
    struct pollfd wakers[] = {{.fd = all->listener_fd, .events = POLLIN},
                              {.fd = all->mailbox_fd, .events = POLLIN}};
    poll(wakers, LH_COUNT(wakers), (int)ms);
    uv_update_time(all->loop);
}

void sessions_init(struct sessions *sessions)
{
    door_log_init(&sessions->door_log, sessions->loop);
    intake_init(&sessions->intake);
    TAILQ_INIT(&sessions->lobby);
    uv_timer_init(sessions->loop, &sessions->turn_timer);
    sessions->turn_timer.data = sessions;
    uv_prepare_init(sessions->loop, &sessions->nap);
    sessions->nap.data = sessions;
    uv_prepare_start(&sessions->nap, on_before_poll);
}

void sessions_accept(struct sessions *sessions, int fd)
{
    static const struct lh_link_events events = {on_opened, on_received, on_drained, on_closed,
                                                 on_expects};
    uint64_t number = ++sessions->last_number;
    struct session *session = malloc(sizeof *session);
    struct lh_error *err;
    if (session && lh_map_put(&sessions->by_number, number, session)) {
        *session =
            (struct session){.all = sessions, .number = number, .unsent_end = &session->unsent};
        if (!gate_admit(sessions->gate, &session->visit, fd)) {
            lh_map_remove(&sessions->by_number, number);
            free(session);
            return;
        }
        err = lh_link_accept(sessions->loop, sessions->tls, fd, &events, session, &session->link);
        session->visit.link = session->link;
        if (err)
            gate_leave(sessions->gate, &session->visit, NULL);
    } else {
        close(fd);
        err = lh_error_no_memory();
    }
    if (err) {
        lh_log_error(LH_LOG_ERROR, err, "cannot take a connection");
        lh_map_remove(&sessions->by_number, number);
        free(session);
    }
}

void sessions_close_all(struct sessions *sessions)
{
    door_log_close(&sessions->door_log);
    uv_close((uv_handle_t *)&sessions->turn_timer, NULL);
    uv_close((uv_handle_t *)&sessions->nap, NULL);
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&sessions->by_number, &cursor));)
        lh_link_close(((struct session *)entry->pointer)->link);
}

void sessions_deinit(struct sessions *sessions)
{
    lh_map_deinit(&sessions->by_number);
}
