#include "server/job_settings.h"

#include "base/config/settings.h"
#include "server/jobs/naming.h"

void job_settings_deinit(struct job_settings *jobs)
{
    lh_arena_deinit(&jobs->debuginfod_arena);
    pthread_mutex_destroy(&jobs->lock);
}

void job_settings_set(struct job_settings *jobs, const struct server_settings *latest,
                      struct runner *runner)
{
    pthread_mutex_lock(&jobs->lock);
    jobs->latest = latest;
    pthread_mutex_unlock(&jobs->lock);
    runner_wake(runner, RETENTION_JOB);
    runner_wake(runner, DEBUGINFOD_JOB);
}

struct lh_error *job_settings_step_retention(const struct job_context *context, int64_t now_unix_ms,
                                             int64_t *next_unix_ms)
{
    struct job_settings *jobs = context->own;
    pthread_mutex_lock(&jobs->lock);
    jobs->retention.wanted = jobs->latest->retention;
    jobs->retention.max_bytes = jobs->latest->max_store_bytes;
    pthread_mutex_unlock(&jobs->lock);
    struct job_context inner = *context;
    inner.own = &jobs->retention;
    return retention_step(&inner, now_unix_ms, next_unix_ms);
}

static struct lh_error *take_urls(struct job_settings *jobs)
{
    const lh_texts *urls = &jobs->latest->debuginfod_urls;
    struct debuginfod_job *job = &jobs->debuginfod;
    if (lh_texts_equal(urls, &job->urls))
        return NULL;
    lh_arena_deinit(&jobs->debuginfod_arena);
    job->urls = (lh_texts){0};
    job->has_begun = false; // so that the new servers are asked for all that is missing
    for (size_t i = 0; i < urls->count; i++) {
        char *url = lh_arena_strdup(&jobs->debuginfod_arena, urls->items[i]);
        LH_TRY_ALLOC(url && LH_PUSH(&jobs->debuginfod_arena, &job->urls, url));
    }
    return NULL;
}

struct lh_error *job_settings_step_debuginfod(const struct job_context *context,
                                              int64_t now_unix_ms, int64_t *next_unix_ms)
{
    struct job_settings *jobs = context->own;
    pthread_mutex_lock(&jobs->lock);
    struct lh_error *err = take_urls(jobs);
    pthread_mutex_unlock(&jobs->lock);
    struct job_context inner = *context;
    inner.own = &jobs->debuginfod;
    return err ? err : debuginfod_step(&inner, now_unix_ms, next_unix_ms);
}
