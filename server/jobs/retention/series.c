#include "server/jobs/retention/series.h"

#include "server/jobs/retention/thinning.h"
#include "server/store/counters/bundles.h"

static struct lh_error *plan_drops(struct batch *batch, struct sample_owner owner,
                                   struct sample_sieve sieve, const stored_samples *samples)
{
    LH_VECTOR(int64_t) kept = {0};
    struct time_range times = {INT64_MAX, 0};
    for (size_t i = 0; i < samples->count; i++) {
        int64_t time_unix_ms = samples->items[i].time_unix_ms;
        if (sample_stays(&sieve, time_unix_ms, samples->items[i].is_in_depth)) {
            LH_TRY_ALLOC(LH_PUSH(&batch->arena, &kept, time_unix_ms));
            continue;
        }
        times = (struct time_range){LH_MIN(times.since_unix_ms, time_unix_ms), time_unix_ms};
        batch->rows++;
    }
    struct history_edit edit = {.kind = EDIT_THIN_SAMPLES,
                                .owner = owner,
                                .times = times,
                                .kept_unix_ms = kept.items,
                                .kept_count = kept.count};
    LH_TRY_ALLOC(kept.count == samples->count || LH_PUSH(&batch->arena, &batch->edits, edit));
    return NULL;
}

/// Thins from `from_unix_ms` to just before `to_unix_ms`, or as far as one batch allows.
static struct lh_error *thin_range(struct batch *batch, struct upkeep *owner,
                                   struct sample_sieve sieve, int64_t from_unix_ms,
                                   int64_t to_unix_ms)
{
    // Ingest takes what is before a mark for a repeat, so a mark never passes the last sample: an
    // agent that was cut off for days has yet to send what follows that.
    to_unix_ms = LH_MIN(to_unix_ms, sieve.last_unix_ms + 1);
    if (from_unix_ms >= to_unix_ms || batch_is_full(batch))
        return NULL;
    if (sieve.tier != TIER_EXPIRED)
        from_unix_ms = tier_slot_unix_ms(sieve.tier, from_unix_ms);
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    stored_samples samples = {0};
    LH_TRY(store_list_filed(batch->tx, &scratch, owner->owner,
                            (struct time_range){from_unix_ms, to_unix_ms - 1}, BATCH_MOST_ROWS,
                            &samples));
    LH_TRY(plan_drops(batch, owner->owner, sieve, &samples));
    if (samples.count == BATCH_MOST_ROWS) {
        to_unix_ms = samples.items[samples.count - 1].time_unix_ms + 1;
        batch->rows = LH_MAX(batch->rows, BATCH_MOST_ROWS);
    }
    owner->samples.hourly = LH_MAX(owner->samples.hourly, to_unix_ms);
    if (sieve.tier != TIER_HOURLY)
        owner->samples.daily = LH_MAX(owner->samples.daily, to_unix_ms);
    return NULL;
}

/// Only filed samples can be thinned, and a node that reports little or nothing files seldom or
/// never. Filing fills the batch, so the owner stays due.
static struct lh_error *plan_filing(struct batch *batch, const struct upkeep *owner)
{
    if (owner->owner.node || batch_is_full(batch))
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct waiting waiting;
    stored_samples first = {0};
    LH_TRY(store_find_waiting(batch->tx, owner->owner.process, &waiting));
    LH_TRY(store_list_waiting(batch->tx, &scratch, &waiting, (struct time_range){0, INT64_MAX},
                              WAITING_FIRST, &first));
    if (!first.count || first.items[0].time_unix_ms >= batch->now_unix_ms - batch->policy.all_ms)
        return NULL;
    LH_TRY_ALLOC(LH_PUSH(&batch->arena, &batch->edits,
                         (struct history_edit){.kind = EDIT_FILE_SAMPLES, .owner = owner->owner}));
    batch->rows += BATCH_MOST_ROWS;
    return NULL;
}

struct lh_error *series_thin(struct batch *batch, struct upkeep *owner)
{
    int64_t last_unix_ms, now_unix_ms = batch->now_unix_ms;
    LH_TRY(store_find_last_sample(batch->tx, owner->owner, (struct time_range){0, INT64_MAX},
                                  &last_unix_ms));
    if (!last_unix_ms)
        return NULL;
    LH_TRY(plan_filing(batch, owner));
    LH_TRY(thin_range(batch, owner, (struct sample_sieve){TIER_EXPIRED, last_unix_ms, 0, false}, 0,
                      owner->is_forgotten ? INT64_MAX : now_unix_ms - batch->expiry_ms));
    LH_TRY(thin_range(batch, owner, (struct sample_sieve){TIER_DAILY, last_unix_ms, 0, false},
                      owner->samples.daily,
                      tier_slot_unix_ms(TIER_DAILY, now_unix_ms - batch->policy.hourly_ms)));
    return thin_range(batch, owner, (struct sample_sieve){TIER_HOURLY, last_unix_ms, 0, false},
                      owner->samples.hourly, now_unix_ms - batch->policy.all_ms);
}
