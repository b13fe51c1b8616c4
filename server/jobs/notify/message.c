#include "server/jobs/notify/message.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "base/text.h"
#include "proto/json.h"
#include "proto/pb.h"
#include "server/jobs/notify/formats.h"
#include "server/jobs/notify/routing.h"

static json_t *webhook_body(const Lh__Event *event)
{
    Lh__Event bare = *event;
    bare.has_details_json = false;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_error_free(lh_json_append(&text, &bare.base)); // what it leaves then fails to load
    json_t *body = json_loads(lh_buffer_text(&text), 0, NULL);
    json_object_del(body, "key");
    json_object_del(body, "details_json");
    json_t *details = event->has_details_json ? json_loadb((const char *)event->details_json.data,
                                                           event->details_json.len, 0, NULL)
                                              : NULL;
    if (json_object_set_new(body, "details", details ? details : json_null()) == 0)
        return body;
    json_decref(body);
    return NULL;
}

/// The time is signed too, so that a receiver can refuse a request that is played again later.
static struct lh_error *sign(struct lh_arena *arena, const char *secret, const Lh__Event *event,
                             int64_t now_unix_ms, struct message *message)
{
    int64_t seconds = now_unix_ms / LH_SECOND_MS;
    char *signed_text = lh_arena_printf(arena, "%" PRId64 ".%s", seconds, message->body);
    uint8_t mac[SHA256_DIGEST_LENGTH];
    LH_TRY_ALLOC(signed_text && HMAC(EVP_sha256(), secret, (int)strlen(secret),
                                     (uint8_t *)signed_text, strlen(signed_text), mac, NULL));
    char hex[2 * sizeof mac + 1];
    lh_hex_encode((struct lh_bytes){mac, sizeof mac}, hex);
    char *headers[] = {
        lh_arena_printf(arena, "Leakhound-Event-Id: %s", event->id),
        lh_arena_printf(arena, "Leakhound-Timestamp: %" PRId64, seconds),
        lh_arena_printf(arena, "Leakhound-Signature: sha256=%s", hex),
    };
    for (size_t i = 0; i < LH_COUNT(headers); i++)
        LH_TRY_ALLOC(headers[i] && LH_PUSH(arena, &message->headers, headers[i]));
    return NULL;
}

static struct lh_error *set_body(struct lh_arena *arena, const json_t *body,
                                 struct message *message)
{
    char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));
    *message = (struct message){.body = text ? lh_arena_strdup(arena, text) : NULL};
    free(text);
    return message->body ? NULL : lh_error_no_memory();
}

struct lh_error *message_of_event(struct lh_arena *arena, const Lh__ReceiverSettings *receiver,
                                  const Lh__Event *event, unsigned ends, int64_t now_unix_ms,
                                  struct message *message)
{
    json_auto_t *body = NULL;
    if (receiver->format == LH__RECEIVER_FORMAT__WEBHOOK) {
        LH_TRY(set_body(arena, body = webhook_body(event), message));
        return sign(arena, receiver->secret, event, now_unix_ms, message);
    }
    body = receiver->format == LH__RECEIVER_FORMAT__SLACK
               ? slack_body(event)
               : alertmanager_body(event, ends, now_unix_ms);
    return set_body(arena, body, message);
}

struct lh_error *message_of_alerts(struct lh_arena *arena, const Lh__ReceiverSettings *receiver,
                                   Lh__Event *const *alerts, size_t count, int64_t now_unix_ms,
                                   struct message *message)
{
    *message = (struct message){0};
    json_auto_t *all = json_array();
    for (size_t i = 0; i < count; i++) {
        if (!routing_passes(receiver, alerts[i]))
            continue;
        json_auto_t *one = alertmanager_body(alerts[i], 0, now_unix_ms);
        LH_TRY_ALLOC(json_array_extend(all, one) == 0);
    }
    return json_array_size(all) ? set_body(arena, all, message) : NULL;
}
