#include "server/jobs/notify/enqueue.h"

#include <inttypes.h>
#include <openssl/sha.h>

#include "base/text.h"
#include "proto/json.h"
#include "proto/pb.h"
#include "server/jobs/notify/routing.h"
#include "server/store/outbox.h"

enum { ID_BYTES = 16, MAX_DETAILS_BYTES = 512 * LH_KIB };

struct lh_error *notify_enqueue(struct transaction *tx, const Lh__Event *event)
{
    if (!event->key || !event->title)
        return lh_error_new(LH_FAILED, "an event needs a key and a title");
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    // With the time in it, two fleets that tell one receiver do not give it the same id.
    char *name = lh_arena_printf(&arena, "%" PRId64 " %s", event->time_unix_ms, event->key);
    LH_TRY_ALLOC(name);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    LH_TRY_ALLOC(SHA256((const uint8_t *)name, strlen(name), digest));
    char id[2 * ID_BYTES + 1];
    lh_hex_encode((struct lh_bytes){digest, ID_BYTES}, id);
    Lh__Event named = *event;
    named.id = id;
    if (event->finding) {
        named.subject = event->subject ? event->subject : event->finding->id;
        named.service = event->service ? event->service : event->finding->service;
    }
    if (!named.subject && (routing_alert_started(event) || routing_alerts_ended(event)))
        return lh_error_new(LH_FAILED, "the event %s does not name its finding", event->key);
    return store_add_event(tx, &named);
}

struct lh_error *notify_attach(struct lh_arena *arena, Lh__Event *event,
                               const ProtobufCMessage *details)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer json = {0};
    LH_TRY(lh_json_append(&json, details));
    if (json.len > MAX_DETAILS_BYTES)
        return NULL;
    uint8_t *copy = lh_arena_copy(arena, json.data, json.len);
    LH_TRY_ALLOC(copy);
    LH_PB_SET(event, details_json, lh_pb_of_bytes((struct lh_bytes){copy, json.len}));
    return NULL;
}
