#include "server/api/notify.h"

#include <inttypes.h>

#include "base/random.h"
#include "base/suggestion.h"
#include "base/units.h"
#include "server/api/choice.h"
#include "server/api/no_match.h"
#include "server/jobs/http/url.h"
#include "server/jobs/notify/courier.h"
#include "server/jobs/notify/job.h"
#include "server/jobs/notify/settings.h"
#include "server/store/outbox.h"
#include "server/store/receivers.h"

enum { CANCEL_LOOK_MS = 100 };

#define SET_TIME(message, field, unix_ms)                                                          \
    ((message)->field = (unix_ms), (message)->has_##field = (message)->field != 0)

static struct lh_error *describe(struct transaction *tx, struct lh_arena *arena,
                                 const struct stored_receiver *receiver, Lh__Receiver **described)
{
    const Lh__ReceiverSettings *settings = receiver->settings;
    const Lh__ReceiverState *state = receiver->state;
    Lh__Receiver *shown = *described = lh_pb_new(arena, &lh__receiver__descriptor);
    LH_TRY_ALLOC(shown);
    // Should a later release refuse the URL, the receiver must still be seen and removed.
    struct url url = {.origin = ""};
    lh_error_free(url_parse(arena, settings->url, NULL, &url));
    LH_TRY_ALLOC(shown->origin = url.origin);
    shown->name = settings->name;
    shown->format = settings->format;
    shown->private_ca = settings->ca_pem != NULL;
    shown->services = settings->services;
    shown->n_services = settings->n_services;
    shown->events = settings->events;
    shown->n_events = settings->n_events;
    shown->health = retry_health(state);
    shown->delivered = state->delivered;
    shown->given_up = state->given_up;
    if (state->last_error)
        LH_TRY_ALLOC(shown->last_error = lh_arena_strdup(arena, state->last_error));
    SET_TIME(shown, last_success_unix_ms, state->last_success_unix_ms);
    SET_TIME(shown, last_error_time_unix_ms, state->last_error_unix_ms);
    SET_TIME(shown, last_given_up_unix_ms, state->last_given_up_unix_ms);
    if (state->retry_unix_ms > lh_now_unix_ms())
        SET_TIME(shown, next_attempt_unix_ms, state->retry_unix_ms);
    return store_peek_queue(tx, receiver->id, 0, &shown->pending, &(struct stored_delivery){0});
}

struct lh_error *list_receivers(struct transaction *tx, struct lh_arena *arena,
                                Lh__NotifyListReply *list)
{
    lh__notify_list_reply__init(list);
    stored_receivers all = {0};
    LH_TRY(store_list_receivers(tx, arena, &all));
    for (size_t i = 0; i < all.count; i++) {
        Lh__Receiver *shown;
        LH_TRY(describe(tx, arena, &all.items[i], &shown));
        LH_TRY_ALLOC(LH_PB_ADD(arena, list, receivers, shown));
    }
    return NULL;
}

struct lh_error *answer_notify_list(const struct asking *asking, Lh__NotifyListReply **reply)
{
    LH_TRY_ALLOC(*reply = LH_NEW(asking->arena, Lh__NotifyListReply, 1));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    return list_receivers(&tx, asking->arena, *reply);
}

static struct stored_receiver *named(const stored_receivers *all, const char *name)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].settings->name, name) == 0)
            return &all->items[i];
    return NULL;
}

static struct lh_error *find(struct transaction *tx, struct lh_arena *arena, const char *name,
                             struct stored_receiver **found)
{
    stored_receivers all = {0};
    LH_TRY(store_list_receivers(tx, arena, &all));
    *found = named(&all, name);
    if (*found)
        return NULL;
    LH_VECTOR(const char *) names = {0};
    for (size_t i = 0; i < all.count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &names, all.items[i].settings->name));
    return lh_refuse_name("receiver", "notify", name, names.items, names.count);
}

/// Only a note: a receiver may be set up before its service first runs.
static struct lh_error *note_doubts(const struct asking *asking, struct transaction *tx,
                                    const Lh__ReceiverSettings *settings, Lh__NotifyAddReply *reply)
{
    for (size_t i = 0; i < settings->n_services; i++) {
        Lh__Selection select = LH__SELECTION__INIT;
        select.service = settings->services[i];
        stored_processes chosen = {0};
        LH_TRY(choose_processes(tx, asking->arena, (struct choice){.select = &select}, &chosen));
        if (chosen.count)
            continue;
        char *why;
        LH_TRY(explain_no_process(asking, tx, &select, &why));
        if (!reply->n_notes || strcmp(reply->notes[reply->n_notes - 1], why) != 0)
            LH_TRY_ALLOC(LH_PB_ADD(asking->arena, reply, notes, why));
    }
    struct url url;
    LH_TRY(url_parse(asking->arena, settings->url, NULL, &url));
    if (!url.is_https && !url.is_loopback)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes,
                               "With http, the URL and the messages travel unencrypted."));
    return NULL;
}

static struct lh_error *check_room(const stored_receivers *all, const struct stored_receiver *old,
                                   const Lh__NotifyAddQuery *query)
{
    const char *name = query->settings->name;
    if (old && !query->replace)
        return lh_error_new(LH_USAGE, "there is a receiver named %s; --replace changes it", name);
    if (old && old->settings->format != query->settings->format)
        return lh_error_new(LH_USAGE, "%s has another format; to change that, remove it first",
                            name);
    if (!old && all->count >= NOTIFY_MAX_RECEIVERS)
        return lh_error_new(LH_LIMIT, "there are %d receivers, which is the limit; remove one",
                            NOTIFY_MAX_RECEIVERS);
    return NULL;
}

struct lh_error *answer_notify_add(const struct asking *asking, const Lh__NotifyAddQuery *query,
                                   Lh__NotifyAddReply **answer)
{
    struct lh_arena *arena = asking->arena;
    Lh__NotifyAddReply *reply = *answer = lh_pb_new(arena, &lh__notify_add_reply__descriptor);
    LH_TRY_ALLOC(reply);
    Lh__ReceiverSettings settings = *query->settings;
    LH_TRY(settings_check(arena, &settings));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(note_doubts(asking, &tx, &settings, reply));
    transaction_end(&tx);

    LH_TRY(store_begin_write(asking->api->store, &tx));
    stored_receivers all = {0};
    LH_TRY(store_list_receivers(&tx, arena, &all));
    struct stored_receiver *old = named(&all, settings.name), *added;
    LH_TRY(check_room(&all, old, query));
    reply->replaced = old != NULL;
    Lh__ReceiverState state = LH__RECEIVER_STATE__INIT;
    if (old) {
        state = *old->state;
        retry_forget_health(&state);
        settings.secret = settings.secret ? settings.secret : old->settings->secret;
    }
    if (settings.format == LH__RECEIVER_FORMAT__WEBHOOK && !settings.secret) {
        LH_TRY(settings_make_secret(arena, &settings.secret));
        reply->secret = settings.secret;
    }
    LH_TRY(store_save_receiver(&tx, &(struct stored_receiver){0, &settings, &state}));
    LH_TRY(find(&tx, arena, settings.name, &added));
    LH_TRY(describe(&tx, arena, added, &reply->receiver));
    LH_TRY(transaction_commit(&tx));
    runner_wake(asking->api->runner, NOTIFY_JOB);
    return NULL;
}

static struct lh_error *post_test(const struct asking *asking, const Lh__ReceiverSettings *receiver,
                                  struct attempt *attempt)
{
    struct lh_arena *arena = asking->arena;
    Lh__Event event = LH__EVENT__INIT;
    event.kind = LH__EVENT__KIND__TEST;
    event.time_unix_ms = lh_now_unix_ms();
    event.subject = receiver->name;
    event.key = event.id =
        lh_arena_printf(arena, "%016" PRIx64 "%016" PRIx64, lh_random(), lh_random());
    event.title = lh_arena_printf(arena, "%s is testing the receiver %s; nothing is wrong",
                                  asking->caller->name, receiver->name);
    LH_TRY_ALLOC(event.id && event.title);
    struct message message;
    LH_TRY(message_of_event(arena, receiver, &event, 0, event.time_unix_ms, &message));
    LH_AUTO(courier_deinit) struct courier courier = {0};
    LH_TRY(courier_start(&courier, receiver, &message, 0));
    for (size_t tag; !courier_collect(&courier, CANCEL_LOOK_MS, &tag, attempt);)
        if (atomic_load(asking->is_cancelled))
            return lh_error_new(LH_UNAVAILABLE, "the test was cancelled");
    return NULL;
}

struct lh_error *answer_notify_test(const struct asking *asking, const Lh__NotifyTestQuery *query,
                                    Lh__NotifyTestReply **answer)
{
    struct lh_arena *arena = asking->arena;
    Lh__NotifyTestReply *reply = *answer = lh_pb_new(arena, &lh__notify_test_reply__descriptor);
    struct attempt *attempt = LH_NEW(arena, struct attempt, 1);
    LH_TRY_ALLOC(reply && attempt);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct stored_receiver *receiver;
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(find(&tx, arena, query->name, &receiver));
    transaction_end(&tx);

    LH_TRY(post_test(asking, receiver->settings, attempt));
    reply->delivered = attempt_succeeded(attempt);
    reply->reason = reply->delivered ? NULL : attempt->error;
    if (attempt->status)
        LH_PB_SET(reply, http_status, (uint32_t)attempt->status);

    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(find(&tx, arena, query->name, &receiver));
    retry_record_test(receiver->state, attempt, lh_now_unix_ms());
    LH_TRY(store_save_receiver(&tx, receiver));
    LH_TRY(describe(&tx, arena, receiver, &reply->receiver));
    LH_TRY(transaction_commit(&tx));
    runner_wake(asking->api->runner, NOTIFY_JOB);
    return NULL;
}

struct lh_error *answer_notify_remove(const struct asking *asking,
                                      const Lh__NotifyRemoveQuery *query,
                                      Lh__NotifyRemoveReply **answer)
{
    struct lh_arena *arena = asking->arena;
    Lh__NotifyRemoveReply *reply = *answer = lh_pb_new(arena, &lh__notify_remove_reply__descriptor);
    LH_TRY_ALLOC(reply);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    struct stored_receiver *receiver;
    LH_TRY(find(&tx, arena, query->name, &receiver));
    LH_TRY(describe(&tx, arena, receiver, &reply->receiver));
    LH_TRY(store_remove_receiver(&tx, receiver->id));
    if (receiver->settings->format == LH__RECEIVER_FORMAT__ALERTMANAGER)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "Any alert that is firing there ends within %s.",
                               lh_format_duration(ALERT_LEASE_MS).text));
    return transaction_commit(&tx);
}
