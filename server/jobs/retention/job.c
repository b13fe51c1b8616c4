#include "server/jobs/retention/job.h"

#include "base/log.h"
#include "base/units.h"
#include "server/jobs/retention/sweep.h"
#include "server/jobs/retention/visits.h"
#include "server/store/partitions.h"
#include "server/store/space.h"
#include "server/store/thinning.h"

enum {
    LONGEST_STEP_MS = 200,
    REST_MS = 50, // between the steps of a backlog
    CAPPED_REST_MS = 5 * LH_SECOND_MS,
    SWEEP_EVERY_MS = 10 * LH_MINUTE_MS,
    MOST_HURRIED = 2048,
    COMPACTION_REST_FACTOR = 200,
    SPARE_PERCENT = 10, // of the file may be free pages, which ingest soon fills
    SPARE_BYTES = LH_MIB,
};

/// A segment that begins in a dropped partition goes with it, so its end must have expired too.
#define PARTITION_MARGIN_MS (3 * LH_DAY_MS)

static struct lh_error *save(struct round *round)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(round->store, &tx));
    LH_TRY(store_save_retention(&tx, &round->state));
    return transaction_commit(&tx);
}

/// Where the spans have shrunk, every process and node is due a visit.
static void enforce(const struct retention_job *job, struct round *round, int64_t cuts)
{
    struct retention_state *state = &round->state;
    struct retention_policy policy = policy_cut(job->wanted, cuts), *old = &state->in_force;
    if (policy.all_ms < old->all_ms || policy.hourly_ms < old->hourly_ms ||
        policy.daily_ms < old->daily_ms)
        state->hurried_process = 0;
    if (cuts != state->cuts)
        state->changed_unix_ms = round->now_unix_ms;
    state->in_force = round->policy = policy;
    state->cuts = cuts;
    state->is_at_floor = policy_is_at_floor(job->wanted, cuts);
    state->max_bytes = job->max_bytes;
    state->is_over &= job->max_bytes != 0;
    round->node_silence_ms = LH_MAX(job->wanted.hourly_ms, 14 * LH_DAY_MS);
    // Rows wait for their partition to be dropped, unless room is short.
    bool drops_partitions = store_is_shared(round->store) && !cuts;
    round->expiry_ms = policy.daily_ms;
    if (drops_partitions)
        round->expiry_ms += STORE_PARTITION_MS + 2 * PARTITION_MARGIN_MS;
}

static struct lh_error *begin_round(struct retention_job *job, int64_t now_unix_ms,
                                    struct round *round)
{
    struct retention_state *state = &round->state;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(round->store, &tx));
    LH_TRY(store_load_retention(&tx, state));
    transaction_end(&tx);

    int64_t boot_ms = job->boot_clock ? job->boot_clock() : lh_now_boot_ms();
    int64_t elapsed_ms = job->stepped_boot_ms ? boot_ms - job->stepped_boot_ms : LH_HOUR_MS;
    int64_t clock_unix_ms = LH_MAX(state->clock_unix_ms, job->clock_unix_ms);
    job->stepped_boot_ms = boot_ms;
    job->clock_unix_ms = state->clock_unix_ms =
        state->turn ? policy_advance_clock(clock_unix_ms, now_unix_ms, elapsed_ms) : now_unix_ms;
    round->now_unix_ms = LH_MIN(now_unix_ms, state->clock_unix_ms);
    round->is_short_of_room = job->is_short_of_room;

    struct retention_state before = *state;
    bool has_more_room = !job->max_bytes || job->max_bytes > state->max_bytes;
    enforce(job, round, has_more_room ? 0 : state->cuts);
    bool is_same = before.max_bytes == state->max_bytes && before.cuts == state->cuts &&
                   memcmp(&before.in_force, &state->in_force, sizeof before.in_force) == 0;
    return is_same ? NULL : save(round);
}

static struct lh_error *hurry(struct round *round)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(round->store, &tx));
    LH_TRY(store_hurry_visits(&tx, MOST_HURRIED, &round->state.hurried_process));
    LH_TRY(store_save_retention(&tx, &round->state));
    return transaction_commit(&tx);
}

static bool is_time(int64_t last_unix_ms, int64_t every_ms, int64_t now_unix_ms)
{
    return now_unix_ms >= last_unix_ms + every_ms || now_unix_ms < last_unix_ms;
}

static struct lh_error *drop_partitions(struct retention_job *job, struct round *round)
{
    int64_t now_unix_ms = round->now_unix_ms, dropped = 0;
    if (!store_is_shared(round->store) || !is_time(job->dropped_unix_ms, LH_HOUR_MS, now_unix_ms))
        return NULL;
    job->dropped_unix_ms = now_unix_ms;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(round->store, &tx));
    LH_TRY(store_find_slowest_clock(&tx, &now_unix_ms));
    int64_t before_unix_ms = now_unix_ms - round->policy.daily_ms - PARTITION_MARGIN_MS;
    LH_TRY(store_find_earliest_imported(&tx, &before_unix_ms));
    LH_TRY(store_find_earliest_needed(&tx, &before_unix_ms));
    transaction_end(&tx);
    LH_TRY(store_drop_partitions(round->store, before_unix_ms, &dropped));
    if (dropped)
        lh_log(LH_LOG_INFO, "dropped %s partitions of expired history",
               lh_format_count(dropped).text);
    return NULL;
}

/// Queries wait for it, so it is done only to honour a cap, and then for a small part of the time.
static struct lh_error *compact(struct retention_job *job, struct round *round)
{
    if (!store_is_shared(round->store) || !job->max_bytes ||
        !is_time(job->compacted_unix_ms, job->compaction_rest_ms, round->now_unix_ms))
        return NULL;
    int64_t began_ms = lh_now_boot_ms();
    bool has_compacted = false;
    struct lh_error *err =
        store_compact(round->store, job->max_bytes, round->now_unix_ms, &has_compacted);
    job->compacted_unix_ms = round->now_unix_ms;
    job->compaction_rest_ms = LH_MAX((lh_now_boot_ms() - began_ms) * COMPACTION_REST_FACTOR,
                                     has_compacted ? 0 : LH_HOUR_MS);
    return err;
}

static struct lh_error *sweep(struct retention_job *job, struct round *round, bool *has_more)
{
    if (!is_time(job->swept_unix_ms, SWEEP_EVERY_MS, round->now_unix_ms))
        return NULL;
    LH_TRY(sweep_collect(round, has_more));
    if (*has_more)
        return NULL;
    job->swept_unix_ms = round->now_unix_ms;
    return save(round); // for the clock
}

static void announce(const struct round *round, int64_t used_bytes)
{
    const struct retention_policy *policy = &round->policy;
    lh_log(LH_LOG_WARNING,
           "the store holds %s and its cap is %s; now keeping all history for %s, hourly for %s "
           "and daily for %s",
           lh_format_size(used_bytes).text, lh_format_size(round->state.max_bytes).text,
           lh_format_duration(policy->all_ms).text, lh_format_duration(policy->hourly_ms).text,
           lh_format_duration(policy->daily_ms).text);
}

static struct lh_error *mind_size(struct retention_job *job, struct round *round, bool *has_more)
{
    struct retention_state *state = &round->state;
    // On PostgreSQL a measurement reads some of every large table.
    if (store_is_shared(round->store) &&
        (!job->max_bytes || !is_time(job->measured_unix_ms, LH_MINUTE_MS, round->now_unix_ms)))
        return NULL;
    job->measured_unix_ms = round->now_unix_ms;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct store_space space;
    LH_TRY(store_begin_read(round->store, &tx));
    LH_TRY(store_measure(&tx, &space));
    transaction_end(&tx);

    bool was_short = job->is_short_of_room;
    job->is_short_of_room = round->is_short_of_room =
        policy_is_short_of_room(space.used_bytes, job->max_bytes);
    if ((*has_more = job->is_short_of_room && !was_short)) {
        // Idle binaries, which can be fetched again, go before any history does.
        job->swept_unix_ms = job->measured_unix_ms = 0;
        return NULL;
    }
    int64_t cuts = policy_judge_size(
        job->wanted,
        (struct cap_facts){space.used_bytes, job->max_bytes, state->cuts,
                           round->now_unix_ms - state->changed_unix_ms, space.binary_bytes});
    bool is_over = job->max_bytes && space.used_bytes > job->max_bytes;
    if (cuts != state->cuts || is_over != state->is_over) {
        *has_more = cuts > state->cuts;
        state->is_over = is_over;
        enforce(job, round, cuts);
        if (*has_more) {
            announce(round, space.used_bytes);
            job->swept_unix_ms = job->measured_unix_ms = 0;
        }
        LH_TRY(save(round));
    }
    int64_t file_bytes = space.used_bytes + space.free_bytes;
    bool is_too_large = job->max_bytes && file_bytes > job->max_bytes;
    if (*has_more || !space.free_bytes ||
        (!is_too_large && space.free_bytes < LH_MAX(file_bytes / 100 * SPARE_PERCENT, SPARE_BYTES)))
        return NULL;
    *has_more = true;
    return store_shrink(round->store);
}

/// Does the most pressing thing. The size is judged only when all that is due has been done.
static struct lh_error *work(struct retention_job *job, struct round *round, bool *has_more)
{
    if ((*has_more = round->state.hurried_process != NOBODY_TO_HURRY))
        return hurry(round);
    LH_TRY(visits_make(round, false, has_more));
    if (!*has_more)
        LH_TRY(visits_make(round, true, has_more));
    if (!*has_more)
        LH_TRY(sweep(job, round, has_more));
    if (!*has_more)
        LH_TRY(mind_size(job, round, has_more));
    if (!*has_more)
        LH_TRY(sweep_vouch(round, has_more));
    if (*has_more)
        return NULL;
    LH_TRY(drop_partitions(job, round));
    return compact(job, round);
}

struct lh_error *retention_step(const struct job_context *context, int64_t now_unix_ms,
                                int64_t *next_unix_ms)
{
    struct retention_job *job = context->own;
    struct round round = {.store = context->store, .is_stopping = context->is_stopping};
    LH_TRY(begin_round(job, now_unix_ms, &round));
    int64_t began_ms = lh_now_boot_ms(), spent_ms = 0;
    bool has_more = true;
    for (; has_more && spent_ms < LONGEST_STEP_MS && !*context->is_stopping;
         spent_ms = lh_now_boot_ms() - began_ms)
        LH_TRY(work(job, &round, &has_more));
    if (has_more)
        *next_unix_ms = now_unix_ms + LH_MIN(spent_ms, LH_SECOND_MS) + REST_MS;
    else if (job->max_bytes)
        *next_unix_ms = now_unix_ms + CAPPED_REST_MS;
    return NULL;
}
