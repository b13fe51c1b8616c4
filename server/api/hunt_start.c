#include "server/api/hunt_start.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "server/api/no_match.h"
#include "server/api/snapshot.h"
#include "server/jobs/hunts/job.h"
#include "server/jobs/hunts/machine.h"
#include "server/store/hunts.h"

enum {
    MOST_TEXT_BYTES = 255,
    MOST_LABELS = 32,
    MOST_SERVICES_LISTED = 12,
    MOST_SERVICES_COMPARED = 2000,
};

/// These are stored and shown to others.
static struct lh_error *check_texts(const Lh__HuntStartQuery *query)
{
    const struct {
        const char *name, *value;
    } texts[] = {{"--service", query->select->service},
                 {"--node", query->select->node},
                 {"--version", query->select->version},
                 {"a hunt's cause", query->cause},
                 {"a hunt's key", query->key}};
    for (size_t i = 0; i < LH_COUNT(texts); i++) {
        if (texts[i].value && !lh_text_is_clean(texts[i].value, MOST_TEXT_BYTES))
            return lh_error_new(LH_USAGE, "%s must be printable UTF-8 of at most %d bytes",
                                texts[i].name, MOST_TEXT_BYTES);
    }
    if (query->select->n_labels > MOST_LABELS)
        return lh_error_new(LH_USAGE, "a hunt takes at most %d of --label", MOST_LABELS);
    return NULL;
}

static struct lh_error *refuse_service(struct transaction *tx, struct lh_arena *arena,
                                       const char *typed)
{
    service_names services = {0};
    LH_TRY(store_list_running_services(tx, arena, MOST_SERVICES_COMPARED, &services));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    for (size_t i = 0; i < services.count; i++)
        if (lh_text_equal(services.items[i], typed))
            return lh_error_new(LH_NOT_FOUND,
                                "%s runs, but no process of it matches the rest of the selection; "
                                "'leakhound ps' with only --service lists them",
                                typed);
    for (size_t i = 0; i < services.count && i <= MOST_SERVICES_LISTED; i++)
        lh_buffer_printf(&text, "%s%s", i ? ", " : "; the services that run are: ",
                         i < MOST_SERVICES_LISTED ? services.items[i] : "...");
    if (!services.count)
        lh_buffer_append_text(&text, "; no node has reported any yet");
    return lh_error_new(LH_NOT_FOUND, "no running process matches%s", lh_buffer_text(&text));
}

static struct lh_error *check_match(const struct asking *asking, const Lh__Selection *select)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    Lh__NodesReply nodes;
    LH_TRY(choose_nodes(asking, &tx, select, &nodes));
    if (!nodes.n_nodes) {
        char *explanation;
        LH_TRY(explain_no_process(asking, &tx, select, &explanation));
        return lh_error_new(LH_NOT_FOUND, "%s", explanation);
    }
    if (!select->service && !select->has_pid && !select->version)
        return NULL;
    stored_processes running = {0};
    LH_TRY(choose_processes(
        &tx, asking->arena,
        (struct choice){.select = select, .running_only = true, .needs_agent = true}, &running));
    return running.count ? NULL : refuse_service(&tx, asking->arena, select->service);
}

/// A process with no probe may be too new for the store, so the nodes get to look first.
static struct lh_error *check_prey(const struct asking *asking, const Lh__Selection *select)
{
    struct lh_error *err = check_match(asking, select);
    if (!err || err->code != LH_NOT_FOUND)
        return err;
    lh_error_free(err);
    LH_TRY(sample_counters_now(asking, select, &(note_list){0}));
    err = check_match(asking, select);
    return err ? improve_refusal(asking, select, err) : NULL;
}

/// Of the lanes with no hunt under way, gives the one that has the fewest still putting back.
static struct lh_error *find_lane(struct transaction *tx, struct lh_arena *arena,
                                  const Lh__Selection *select, uint32_t *lane)
{
    stored_hunts busy = {0};
    LH_TRY(store_list_busy_hunts(tx, arena, &busy));
    int under_way = 0;
    size_t loads[HUNT_LANES] = {0};
    for (size_t i = 0; i < busy.count; i++) {
        const Lh__Hunt *other = busy.items[i].record->hunt;
        bool has_ended = other->state == HUNT_STATE(ENDED);
        loads[busy.items[i].record->lane % HUNT_LANES] += has_ended ? 1 : busy.count;
        if (has_ended)
            continue;
        under_way++;
        if (hunt_is_on(other, select))
            return lh_error_new(LH_LIMIT,
                                "hunt %1$s is on this already; follow it with 'leakhound hunt "
                                "watch %1$s', or end it with 'leakhound hunt stop %1$s'",
                                other->id);
    }
    if (under_way >= HUNT_LANES)
        return lh_error_new(LH_LIMIT,
                            "%d hunts are under way, which is the most; wait, or stop one of "
                            "those in 'leakhound hunt list'",
                            under_way);
    *lane = 0;
    for (uint32_t other = 1; other < HUNT_LANES; other++)
        if (loads[other] < loads[*lane])
            *lane = other;
    return NULL;
}

/// Leaves `reply->hunt` NULL unless a hunt has the key.
static struct lh_error *find_repeat(struct transaction *tx, struct lh_arena *arena, const char *key,
                                    Lh__HuntStartReply *reply)
{
    int64_t id = 0;
    if (key)
        LH_TRY(store_find_hunt_id(tx, key, &id));
    struct stored_hunt hunt = {0};
    if (id)
        LH_TRY(store_get_hunt_from(tx, arena, id, &hunt));
    if (hunt.record) {
        reply->hunt = hunt.record->hunt;
        reply->id = reply->hunt->id;
        reply->was_repeat = true;
    }
    return NULL;
}

static struct lh_error *add_hunt(const struct asking *asking, const Lh__HuntStartQuery *query,
                                 Lh__HuntStartReply *reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(find_repeat(&tx, asking->arena, query->key, reply));
    if (reply->was_repeat)
        return NULL;
    uint32_t lane = 0;
    LH_TRY(find_lane(&tx, asking->arena, query->select, &lane));
    int64_t newest;
    LH_TRY(store_newest_hunt_id(&tx, &newest));
    LH_TRY_ALLOC(reply->id = lh_arena_printf(asking->arena, "%" PRId64, newest + 1));
    struct hunt hunt = {.arena = asking->arena, .now_unix_ms = lh_now_unix_ms()};
    LH_TRY(hunt_create(&hunt, query, reply->id, asking->caller->name));
    LH_PB_SET(hunt.record, lane, lane);
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(asking->arena, &hunt.record->base, &body));
    LH_TRY(store_add_hunt(&tx, newest + 1, query->key, body));
    LH_TRY(transaction_commit(&tx));
    reply->hunt = hunt.record->hunt;
    lh_log(LH_LOG_INFO, "%s starts hunt %s of %s, for %s", asking->caller->name, reply->id,
           reply->hunt->service ? reply->hunt->service : "whatever grows",
           lh_format_duration(hunt_duration_ms(reply->hunt)).text);
    runner_wake(asking->api->runner, hunts_job(lane));
    return NULL;
}

struct lh_error *answer_hunt_start(const struct asking *asking, const Lh__HuntStartQuery *query,
                                   Lh__HuntStartReply **reply)
{
    LH_TRY(hunt_check_query(query));
    LH_TRY(check_texts(query));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__hunt_start_reply__descriptor));
    // A repeat is answered even if its process has ended since.
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(find_repeat(&tx, asking->arena, query->key, *reply));
    transaction_end(&tx);
    if ((*reply)->was_repeat)
        return NULL;
    LH_TRY(check_prey(asking, query->select));
    return add_hunt(asking, query, *reply);
}
