#include "server/jobs/notify/job.h"

#include "base/log.h"
#include "base/random.h"
#include "server/jobs/notify/courier.h"
#include "server/jobs/notify/routing.h"
#include "server/store/outbox.h"
#include "server/store/receivers.h"

// Other jobs need not wake this one, and in a transaction they could not do so in time.
enum { IDLE_LOOK_MS = 2000, BUSY_LOOK_MS = 200, ROUTING_BATCH = 64 };

struct flight {
    bool is_under_way, is_refresh;
    struct stored_delivery delivery;
    int64_t place; // of the delivery in its queue
};

struct round {
    struct store *store;
    struct courier courier;
    struct flight flights[NOTIFY_MAX_RECEIVERS]; // a post's tag is its index
    int64_t now_unix_ms, next_unix_ms;
};

static struct lh_error *route_event(struct transaction *tx, struct lh_arena *arena,
                                    const stored_receivers *receivers, const Lh__Event *event,
                                    int64_t now_unix_ms)
{
    stored_events ended = {0};
    unsigned started = routing_alert_started(event);
    if (started)
        LH_TRY(store_start_alert(tx, event, started == ALERT_SOON_FATAL));
    for (unsigned alert = ALERT_LEAK; alert <= ALERT_SOON_FATAL; alert <<= 1)
        if (routing_alerts_ended(event) & alert)
            LH_TRY(store_end_alert(tx, arena, event->subject, alert == ALERT_SOON_FATAL, &ended));
    for (size_t i = 0; i < receivers->count; i++) {
        struct stored_delivery delivery = {.receiver = receivers->items[i].id,
                                           .queued_unix_ms = now_unix_ms};
        if (routing_wants(receivers->items[i].settings, event, ended.items, ended.count,
                          &delivery.ends))
            LH_TRY(store_add_delivery(tx, event, delivery));
    }
    return store_set_routed(tx, event);
}

static struct lh_error *route_batch(struct round *round)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(round->store, &tx));
    stored_events events = {0};
    stored_receivers receivers = {0};
    LH_TRY(store_unrouted_events(&tx, &arena, ROUTING_BATCH, &events));
    LH_TRY(store_list_receivers(&tx, &arena, &receivers));
    for (size_t i = 0; i < events.count; i++)
        LH_TRY(route_event(&tx, &arena, &receivers, events.items[i], round->now_unix_ms));
    if (events.count == ROUTING_BATCH)
        round->next_unix_ms = round->now_unix_ms;
    LH_TRY(store_sweep_events(&tx));
    return transaction_commit(&tx);
}

static struct lh_error *decide(struct round *round, struct transaction *tx,
                               const struct stored_receiver *receiver, enum retry_action *action,
                               struct flight *flight)
{
    struct backlog backlog = {.keeps_alerts =
                                  receiver->settings->format == LH__RECEIVER_FORMAT__ALERTMANAGER};
    LH_TRY(store_peek_queue(tx, receiver->id, 0, &backlog.pending, &flight->delivery));
    backlog.first_queued_unix_ms = flight->delivery.queued_unix_ms;
    int64_t until_unix_ms;
    *action = retry_decide(receiver->state, backlog, round->now_unix_ms, &until_unix_ms);
    if (*action == RETRY_WAIT)
        round->next_unix_ms = LH_MIN(round->next_unix_ms, until_unix_ms);
    flight->place = *action == RETRY_SEND
                        ? retry_place(receiver->state, backlog.pending, round->now_unix_ms)
                        : 0;
    if (flight->place)
        LH_TRY(
            store_peek_queue(tx, receiver->id, flight->place, &backlog.pending, &flight->delivery));
    return NULL;
}

static struct lh_error *drop_excess(struct round *round, struct transaction *tx,
                                    struct stored_receiver *receiver)
{
    for (size_t dropped = 0;; dropped++) {
        enum retry_action action;
        struct flight first;
        LH_TRY(decide(round, tx, receiver, &action, &first));
        if (action != RETRY_DROP_FIRST) {
            lh_log(LH_LOG_WARNING, "gave up notifications that %s has not taken: %zu",
                   receiver->settings->name, dropped);
            return NULL;
        }
        LH_TRY(store_remove_delivery(tx, first.delivery));
        retry_record_drop(receiver->state, round->now_unix_ms);
    }
}

/// Only this job takes from a queue, so its head is as it was when the flight began.
static struct lh_error *record_send(struct round *round, struct transaction *tx,
                                    struct stored_receiver *receiver, int64_t place,
                                    const struct attempt *attempt)
{
    int64_t pending;
    struct stored_delivery first;
    LH_TRY(store_peek_queue(tx, receiver->id, 0, &pending, &first));
    int64_t leaving = retry_record_send(receiver->state, attempt, place, pending,
                                        round->now_unix_ms, lh_random());
    for (; leaving; leaving--) {
        LH_TRY(store_remove_delivery(tx, first));
        LH_TRY(store_peek_queue(tx, receiver->id, 0, &pending, &first));
    }
    return NULL;
}

static struct lh_error *record_attempt(struct round *round, struct transaction *tx,
                                       struct stored_receiver *receiver, struct flight flight,
                                       const struct attempt *attempt)
{
    Lh__ReceiverState *state = receiver->state;
    int64_t failures = state->failures, given_up = state->given_up;
    if (flight.is_refresh)
        retry_record_refresh(state, attempt, round->now_unix_ms, lh_random());
    else
        LH_TRY(record_send(round, tx, receiver, flight.place, attempt));
    const char *name = receiver->settings->name;
    if (state->given_up > given_up && attempt_succeeded(attempt))
        lh_log(LH_LOG_WARNING, "gave up notifications that %s fails on while it takes others: %d",
               name, (int)flight.place);
    else if (state->given_up > given_up)
        lh_log(LH_LOG_WARNING, "%s refused a notification: %s", name, attempt->error);
    else if (state->failures && !failures)
        lh_log(LH_LOG_WARNING, "cannot notify %s, and will keep trying: %s", name, attempt->error);
    else if (failures && !state->failures)
        lh_log(LH_LOG_INFO, "%s takes notifications again", name);
    return NULL;
}

/// Writes down how a flight ended. With no attempt, nothing was sent: there was no alert to
/// refresh, or the queue has to be cut.
static struct lh_error *settle(struct round *round, struct flight flight,
                               const struct attempt *attempt)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(round->store, &tx));
    struct stored_receiver receiver;
    LH_TRY(store_get_receiver(&tx, &arena, flight.delivery.receiver, &receiver));
    if (!receiver.settings)
        return NULL;
    if (attempt)
        LH_TRY(record_attempt(round, &tx, &receiver, flight, attempt));
    else if (flight.is_refresh)
        receiver.state->refreshed_unix_ms = round->now_unix_ms;
    else
        LH_TRY(drop_excess(round, &tx, &receiver));
    round->next_unix_ms = round->now_unix_ms;
    LH_TRY(store_save_receiver(&tx, &receiver));
    LH_TRY(store_sweep_events(&tx));
    return transaction_commit(&tx);
}

/// Leaves the message empty if there is nothing to send.
static struct lh_error *compose(struct round *round, struct lh_arena *arena, int64_t id,
                                enum retry_action *action, struct stored_receiver *receiver,
                                struct flight *flight, struct message *message)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(round->store, &tx));
    LH_TRY(store_get_receiver(&tx, arena, id, receiver));
    if (receiver->settings)
        LH_TRY(decide(round, &tx, receiver, action, flight));
    if (*action == RETRY_SEND) {
        Lh__Event *event;
        LH_TRY(store_delivery_event(&tx, arena, flight->delivery, &event));
        return message_of_event(arena, receiver->settings, event, flight->delivery.ends,
                                round->now_unix_ms, message);
    }
    if (*action != RETRY_REFRESH_ALERTS)
        return NULL;
    stored_events alerts = {0};
    LH_TRY(store_list_alerts(&tx, arena, &alerts));
    return message_of_alerts(arena, receiver->settings, alerts.items, alerts.count,
                             round->now_unix_ms, message);
}

/// NULL if the receiver has a post under way, or if receivers that were removed still hold all.
static struct flight *free_flight_for(struct round *round, int64_t receiver)
{
    struct flight *found = NULL;
    for (size_t i = 0; i < LH_COUNT(round->flights); i++) {
        if (!round->flights[i].is_under_way)
            found = &round->flights[i];
        else if (round->flights[i].delivery.receiver == receiver)
            return NULL;
    }
    return found;
}

static struct lh_error *serve(struct round *round, int64_t id)
{
    struct flight *flight = free_flight_for(round, id);
    if (!flight)
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    enum retry_action action = RETRY_WAIT;
    struct stored_receiver receiver;
    struct message message = {0};
    LH_TRY(compose(round, &arena, id, &action, &receiver, flight, &message));
    if (action == RETRY_WAIT)
        return NULL;
    flight->is_refresh = action == RETRY_REFRESH_ALERTS;
    if (!message.body)
        return settle(round, *flight, NULL);
    struct lh_error *err = courier_start(&round->courier, receiver.settings, &message,
                                         (size_t)(flight - round->flights));
    flight->is_under_way = !err;
    if (!err)
        return NULL;
    // The fault is this receiver's, and must not hold up the others.
    struct attempt attempt = {0};
    snprintf(attempt.error, sizeof attempt.error, "%s", err->message);
    lh_error_free(err);
    return settle(round, *flight, &attempt);
}

static struct lh_error *look(struct round *round)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    stored_events unrouted = {0};
    stored_receivers receivers = {0};
    LH_TRY(store_begin_read(round->store, &tx));
    LH_TRY(store_unrouted_events(&tx, &arena, 1, &unrouted));
    LH_TRY(store_list_receivers(&tx, &arena, &receivers));
    transaction_end(&tx);
    round->next_unix_ms = round->now_unix_ms + IDLE_LOOK_MS;
    if (unrouted.count)
        LH_TRY(route_batch(round));
    for (size_t i = 0; i < receivers.count; i++)
        LH_TRY(serve(round, receivers.items[i].id));
    return NULL;
}

static struct lh_error *work(struct round *round, const atomic_bool *is_stopping)
{
    LH_TRY(look(round));
    while (courier_is_busy(&round->courier) && !atomic_load(is_stopping)) {
        size_t tag;
        struct attempt attempt;
        bool has_ended = courier_collect(&round->courier, BUSY_LOOK_MS, &tag, &attempt);
        round->now_unix_ms = lh_now_unix_ms();
        if (has_ended) {
            round->flights[tag].is_under_way = false;
            LH_TRY(settle(round, round->flights[tag], &attempt));
        }
        LH_TRY(look(round));
    }
    return NULL;
}

struct lh_error *notify_step(const struct job_context *context, int64_t now_unix_ms,
                             int64_t *next_unix_ms)
{
    struct round round = {.store = context->store, .now_unix_ms = now_unix_ms};
    struct lh_error *err = work(&round, context->is_stopping);
    courier_deinit(&round.courier);
    *next_unix_ms = round.next_unix_ms;
    return err;
}
