#include "server/api/hunts.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "server/jobs/hunts/job.h"
#include "server/jobs/hunts/report.h"
#include "server/store/hunts.h"

enum { MOST_ID_BYTES_SHOWN = 40 };

/// With `id` NULL, the newest.
static struct lh_error *find_hunt(struct transaction *tx, struct lh_arena *arena, const char *id,
                                  struct stored_hunt *hunt)
{
    int64_t number = INT64_MAX;
    bool is_number = !id || lh_succeeded(lh_parse_count(id, &number));
    LH_TRY(store_get_hunt_from(tx, arena, is_number ? number : 0, hunt));
    if (hunt->record && (!id || hunt->id == number))
        return NULL;
    int64_t newest;
    LH_TRY(store_newest_hunt_id(tx, &newest));
    if (!newest || !id)
        return lh_error_new(LH_NOT_FOUND,
                            "there has been no hunt yet; 'leakhound hunt start' starts one");
    const char *typed = lh_text_clean_copy(arena, id, MOST_ID_BYTES_SHOWN);
    LH_TRY_ALLOC(typed);
    return lh_error_new(LH_NOT_FOUND,
                        "there is no hunt '%s'; the newest is %" PRId64
                        ", and 'leakhound hunt list' has the others",
                        typed, newest);
}

static struct lh_error *read_hunt(const struct asking *asking, const char *id,
                                  struct stored_hunt *hunt)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    return find_hunt(&tx, asking->arena, id, hunt);
}

/// Only its Hunt is kept, as a record may be large.
static struct lh_error *add_to_list(const struct asking *asking, const Lh__Hunt *hunt,
                                    Lh__HuntListReply *reply)
{
    Lh__Hunt *copy;
    LH_TRY(lh_pb_copy(asking->arena, &hunt->base, &copy));
    LH_TRY_ALLOC(LH_PB_ADD(asking->arena, reply, hunts, copy));
    return NULL;
}

struct lh_error *answer_hunt_list(const struct asking *asking, const Lh__HuntListQuery *query,
                                  Lh__HuntListReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__hunt_list_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    for (int64_t id = INT64_MAX;;) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct stored_hunt hunt;
        LH_TRY(store_get_hunt_from(&tx, &scratch, id, &hunt));
        (*reply)->truncated = hunt.record && query->limit && (*reply)->n_hunts == query->limit;
        if (!hunt.record || (*reply)->truncated)
            return NULL;
        LH_TRY(add_to_list(asking, hunt.record->hunt, *reply));
        id = hunt.id - 1;
    }
}

static size_t count_seen(const Lh__HuntRecord *record, int64_t after)
{
    size_t seen = 0;
    while (seen < record->n_progress && record->progress[seen]->number <= after)
        seen++;
    return seen;
}

struct lh_error *answer_hunt_watch(const struct asking *asking, const Lh__HuntWatchQuery *query,
                                   Lh__HuntWatchReply **reply)
{
    struct runner *runner = asking->api->runner;
    uint64_t steps[HUNT_LANES];
    for (uint32_t lane = 0; lane < HUNT_LANES; lane++)
        steps[lane] = runner_steps(runner, hunts_job(lane));
    struct stored_hunt hunt;
    LH_TRY(read_hunt(asking, query->id, &hunt));
    uint32_t lane = hunt.record->lane % HUNT_LANES;
    if (hunt.record->hunt->state != HUNT_STATE(ENDED) &&
        count_seen(hunt.record, query->after) == hunt.record->n_progress &&
        runner_wait(runner, hunts_job(lane), steps[lane], LH_SECOND_MS, asking->is_cancelled))
        LH_TRY(read_hunt(asking, hunt.record->hunt->id, &hunt));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__hunt_watch_reply__descriptor));
    size_t seen = count_seen(hunt.record, query->after);
    (*reply)->id = hunt.record->hunt->id;
    (*reply)->hunt = hunt.record->hunt;
    (*reply)->n_progress = hunt.record->n_progress - seen;
    (*reply)->progress = (*reply)->n_progress ? hunt.record->progress + seen : NULL;
    return NULL;
}

struct lh_error *answer_hunt_report(const struct asking *asking, const Lh__HuntReportQuery *query,
                                    Lh__HuntReport **reply)
{
    struct stored_hunt stored;
    LH_TRY(read_hunt(asking, query->id, &stored));
    struct hunt hunt = {asking->arena, stored.record, lh_now_unix_ms(), false};
    LH_TRY_ALLOC(*reply = report_make(&hunt, query->limit));
    return NULL;
}

static struct lh_error *find_only_hunt(struct transaction *tx, struct lh_arena *arena,
                                       const char **id)
{
    stored_hunts busy = {0};
    LH_TRY(store_list_busy_hunts(tx, arena, &busy));
    const struct stored_hunt *only = NULL;
    for (size_t i = 0; i < busy.count; i++) {
        if (busy.items[i].record->hunt->state == HUNT_STATE(ENDED))
            continue;
        if (only)
            return lh_error_new(LH_USAGE,
                                "hunts %" PRId64 " and %" PRId64 " are both under way; name one",
                                only->id, busy.items[i].id);
        only = &busy.items[i];
    }
    if (!only)
        return lh_error_new(LH_NOT_FOUND, "no hunt is under way; see 'leakhound hunt list'");
    *id = only->record->hunt->id;
    return NULL;
}

struct lh_error *answer_hunt_stop(const struct asking *asking, const Lh__HuntStopQuery *query,
                                  Lh__HuntStopReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__hunt_stop_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    const char *id = query->id;
    if (!id)
        LH_TRY(find_only_hunt(&tx, asking->arena, &id));
    struct stored_hunt hunt;
    LH_TRY(find_hunt(&tx, asking->arena, id, &hunt));
    (*reply)->id = hunt.record->hunt->id;
    (*reply)->hunt = hunt.record->hunt;
    (*reply)->was_over = hunt.record->hunt->has_ending || hunt.stopped_by;
    if ((*reply)->was_over)
        return NULL;
    LH_TRY(store_stop_hunt(&tx, hunt.id, asking->caller->name));
    LH_TRY(transaction_commit(&tx));
    lh_log(LH_LOG_INFO, "%s stops hunt %" PRId64, asking->caller->name, hunt.id);
    runner_wake(asking->api->runner, hunts_job(hunt.record->lane));
    return NULL;
}
