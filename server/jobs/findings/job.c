#include "server/jobs/findings/job.h"

#include "base/log.h"
#include "base/text.h"
#include "server/jobs/effort.h"
#include "server/store/modules.h"
#include "server/store/news.h"

enum {
    SHORTEST_POLL_MS = 250,
    LONGEST_POLL_MS = 2 * LH_SECOND_MS,
    MOST_DUE_A_STEP = 100,
    MOST_TRACKED_OF_A_SERVICE = 200,
    MOST_TRACKED = 20000,
};

void findings_job_deinit(struct findings_job *job)
{
    pace_deinit(&job->pace);
}

static struct lh_error *take_news(const struct job_context *context, struct findings_job *job)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    service_counts news = {0};
    int64_t last_id = job->has_begun ? job->last_snapshot_id : STORE_NO_SNAPSHOT_SEEN;
    LH_TRY(store_count_news(context->store, &arena, &last_id, &news));
    for (size_t i = 0; i < news.count; i++)
        LH_TRY(pace_add_snapshots(&job->pace, news.items[i].service, news.items[i].count));
    if (news.count)
        job->last_news_ms = lh_now_boot_ms();
    job->last_snapshot_id = last_id;
    job->has_begun = true;
    return NULL;
}

/// A service that is silent, or was imported, could otherwise wait half an hour for its new names.
static struct lh_error *notice_new_names(const struct job_context *context,
                                         struct findings_job *job)
{
    int64_t before = job->renamings;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    LH_TRY(store_count_renamings(&tx, &job->renamings));
    if (job->renamings != before)
        pace_hasten_followed(&job->pace);
    return NULL;
}

/// Mutes that ran out, and findings that lapse or are forgotten.
static struct lh_error *settle_due(const struct job_context *context, int64_t now_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(tracking_end) struct tracking tracking = {0};
    stored_findings due = {0};
    LH_TRY(store_begin_read(context->store, &tracking.tx));
    LH_TRY(store_list_tracked_due(&tracking.tx, &arena, now_unix_ms, 1, &due));
    tracking_end(&tracking);
    if (!due.count)
        return NULL;
    due.count = 0;
    LH_TRY(tracking_begin(context->store, &arena, NULL, now_unix_ms, &tracking));
    LH_TRY(store_list_tracked_due(&tracking.tx, &arena, now_unix_ms, MOST_DUE_A_STEP, &due));
    for (size_t i = 0; i < due.count; i++)
        LH_TRY(tracking_save(&tracking, due.items[i]));
    return tracking_commit(&tracking, context->runner);
}

static Lh__StoredFinding *find_tracked(const stored_findings *tracked, const char *id)
{
    for (size_t i = 0; i < tracked->count; i++)
        if (lh_text_equal(tracked->items[i]->shown->finding->id, id))
            return tracked->items[i];
    return NULL;
}

/// It reads the findings again, since a person may have changed one during the judgement.
static struct lh_error *apply(const struct job_context *context, struct lh_arena *arena,
                              const char *service, const struct service_view *view,
                              bool *is_followed)
{
    LH_AUTO(tracking_end) struct tracking tracking = {0};
    LH_TRY(tracking_begin(context->store, arena, NULL, lh_now_unix_ms(), &tracking));
    stored_findings tracked = {0};
    LH_TRY(store_list_tracked(&tracking.tx, arena, service, &tracked));
    for (size_t i = 0; i < view->observations.count; i++) {
        const struct observation *seen = &view->observations.items[i];
        Lh__StoredFinding *stored = find_tracked(&tracked, seen->id);
        bool has_room = false;
        if (!stored && seen->verdict == LH__VERDICT__LEAK) {
            struct tracked_bounds bounds = {MOST_TRACKED_OF_A_SERVICE, MOST_TRACKED};
            LH_TRY(store_make_room_to_track(&tracking.tx, service, bounds, &has_room));
        }
        if (has_room)
            LH_TRY(lifecycle_begin(arena, seen, tracking.now_unix_ms, &stored));
        if (!stored)
            continue;
        LH_TRY(lifecycle_observe(arena, stored, seen, tracking.now_unix_ms));
        LH_TRY(tracking_save(&tracking, stored));
        *is_followed |= lifecycle_is_live(stored);
    }
    return tracking_commit(&tracking, context->runner);
}

static struct lh_error *judge(const struct job_context *context, const char *service,
                              struct judgement_cost *cost)
{
    const struct findings_job *job = context->own;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_arena_with_limit(LH_GIB);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    stored_findings tracked = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    LH_TRY(store_list_tracked(&tx, &arena, service, &tracked));
    transaction_end(&tx);
    struct service_view view = {0};
    LH_TRY(job->observe(context, &arena, service, &tracked, &view));
    cost->sampled_processes = view.sampled_processes;
    // A server that is stopping has dropped its agents, which is no news of their nodes.
    if (!view.observations.count || *context->is_stopping)
        return NULL;
    return apply(context, &arena, service, &view, &cost->is_followed);
}

struct lh_error *findings_job_step(const struct job_context *context, int64_t now_unix_ms,
                                   int64_t *next_unix_ms)
{
    struct findings_job *job = context->own;
    if (job->leased_boot_ms != context->leased_boot_ms) {
        // Another server may have had the job for long, so it begins as after a start.
        findings_job_deinit(job);
        *job = (struct findings_job){.observe = job->observe,
                                     .leased_boot_ms = context->leased_boot_ms};
    }
    int64_t began_us = effort_us();
    LH_TRY(settle_due(context, now_unix_ms));
    LH_TRY(take_news(context, job));
    LH_TRY(notice_new_names(context, job));
    struct paced_service *service = pace_next(&job->pace, lh_now_boot_ms());
    if (service) {
        struct judgement_cost cost = {0};
        // One service that cannot be judged must not hold up the others.
        struct lh_error *err = judge(context, service->name, &cost);
        cost.is_followed |= err != NULL;
        lh_log_error(*context->is_stopping ? LH_LOG_DEBUG : LH_LOG_ERROR, err, "judging %s",
                     service->name);
        cost.cpu_us = effort_us() - began_us;
        pace_judged(&job->pace, service, cost, lh_now_boot_ms());
    }
    int64_t now_ms = lh_now_boot_ms();
    int64_t wait_ms = service ? job->pace.rest_until_ms - now_ms
                              : LH_MAX((now_ms - job->last_news_ms) / 2, SHORTEST_POLL_MS);
    *next_unix_ms = lh_now_unix_ms() + LH_MIN(wait_ms, LONGEST_POLL_MS);
    return NULL;
}
