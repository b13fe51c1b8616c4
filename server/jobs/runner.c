#include "server/jobs/runner.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/hub/deadline.h"
#include "server/jobs/effort.h"

enum {
    LONGEST_REST_MS = LH_MINUTE_MS,
    FIRST_RETRY_MS = 250,
    LONGEST_WAIT_MS = LH_SECOND_MS,
    WAIT_SLICE_MS = 50, // cancellation is a bare flag, so a waiter must look at it
    MOST_LONG_WAITERS = 4,
};

struct worker {
    struct job_context context;
    job_step_fn *step;
    pthread_t thread;
    pthread_cond_t woken;
    bool is_woken;
    uint64_t steps_begun, steps_done;
};

struct runner {
    pthread_mutex_t lock;
    pthread_cond_t stepped;
    atomic_bool is_stopping;
    size_t waiters, started, count;
    struct worker workers[];
};

struct lh_error *job_ask(const struct job_context *context, struct lh_arena *arena,
                         const Lh__Query *query, Lh__Answer *answer)
{
    // In the arena, since an answer may point at its caller's name.
    struct lh_identity *caller = LH_NEW(arena, struct lh_identity, 1);
    LH_TRY_ALLOC(caller);
    caller->role = LH_ROLE_OPERATOR;
    snprintf(caller->name, sizeof caller->name, "%s", context->name);
    return context->ask(context->answerer, caller, arena, context->is_stopping, query, answer);
}

/// Returns how long to rest. `*retry_ms` is 0 unless the step failed.
static int64_t take_step(struct worker *worker, int64_t *retry_ms)
{
    int64_t now_unix_ms = lh_now_unix_ms(), next_unix_ms = now_unix_ms + LONGEST_REST_MS;
    struct lh_error *err = worker->step(&worker->context, now_unix_ms, &next_unix_ms);
    if (err) {
        *retry_ms = *retry_ms ? LH_MIN(2 * *retry_ms, LONGEST_REST_MS) : FIRST_RETRY_MS;
        lh_log_error(*worker->context.is_stopping ? LH_LOG_DEBUG : LH_LOG_ERROR, err, "job %s",
                     worker->context.name);
        return *retry_ms;
    }
    *retry_ms = 0;
    now_unix_ms = lh_now_unix_ms();
    return next_unix_ms <= now_unix_ms ? 0 : LH_MIN(next_unix_ms - now_unix_ms, LONGEST_REST_MS);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct runner *runner = worker->context.runner;
    int64_t retry_ms = 0;
    pthread_setname_np(pthread_self(), worker->context.name);
    pthread_mutex_lock(&runner->lock);
    while (!runner->is_stopping) {
        worker->is_woken = false;
        worker->steps_begun++;
        pthread_mutex_unlock(&runner->lock);
        int64_t began_us = effort_us(), rest_ms = take_step(worker, &retry_ms);
        struct timespec due = deadline_in(rest_ms);
        // Frequent wakes must not make a failing job spin, nor must a person wait out its back-off.
        int64_t deaf_ms = retry_ms ? LONGEST_WAIT_MS : effort_rest_ms(began_us);
        struct timespec soonest = deadline_in(LH_MIN(rest_ms, deaf_ms));
        pthread_mutex_lock(&runner->lock);
        worker->steps_done++;
        pthread_cond_broadcast(&runner->stepped);
        while (!runner->is_stopping && deadline_wait(&worker->woken, &runner->lock, soonest)) {
        }
        while (!worker->is_woken && !runner->is_stopping &&
               deadline_wait(&worker->woken, &runner->lock, due)) {
        }
    }
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

struct lh_error *runner_create(struct job_services services, const struct job *jobs, size_t count,
                               struct runner **created)
{
    struct runner *runner = calloc(1, sizeof *runner + count * sizeof *runner->workers);
    LH_TRY_ALLOC(runner);
    *runner = (struct runner){.lock = PTHREAD_MUTEX_INITIALIZER, .count = count};
    deadline_condition_init(&runner->stepped);
    for (size_t i = 0; i < count; i++) {
        runner->workers[i] = (struct worker){.step = jobs[i].step,
                                             .context = {.name = jobs[i].name,
                                                         .own = jobs[i].own,
                                                         .store = services.store,
                                                         .roster = services.roster,
                                                         .runner = runner,
                                                         .is_stopping = &runner->is_stopping,
                                                         .ask = services.ask,
                                                         .answerer = services.answerer}};
        deadline_condition_init(&runner->workers[i].woken);
    }
    *created = runner;
    for (; runner->started < count; runner->started++) {
        struct worker *worker = &runner->workers[runner->started];
        int status = pthread_create(&worker->thread, NULL, run_worker, worker);
        if (status)
            return lh_error_errno(status, "cannot start a thread");
    }
    return NULL;
}

void runner_stop(struct runner *runner)
{
    if (!runner)
        return;
    pthread_mutex_lock(&runner->lock);
    runner->is_stopping = true;
    pthread_cond_broadcast(&runner->stepped);
    for (size_t i = 0; i < runner->count; i++)
        pthread_cond_signal(&runner->workers[i].woken);
    pthread_mutex_unlock(&runner->lock);
}

void runner_destroy(struct runner *runner)
{
    if (!runner)
        return;
    runner_stop(runner);
    for (size_t i = 0; i < runner->started; i++)
        pthread_join(runner->workers[i].thread, NULL);
    for (size_t i = 0; i < runner->count; i++)
        pthread_cond_destroy(&runner->workers[i].woken);
    pthread_cond_destroy(&runner->stepped);
    pthread_mutex_destroy(&runner->lock);
    free(runner);
}

static struct worker *find_worker(struct runner *runner, const char *name)
{
    for (size_t i = 0; runner && i < runner->count; i++)
        if (strcmp(runner->workers[i].context.name, name) == 0)
            return &runner->workers[i];
    return NULL;
}

/// Returns how many steps had begun.
static uint64_t wake(struct runner *runner, const char *name)
{
    struct worker *worker = find_worker(runner, name);
    if (!worker)
        return 0;
    pthread_mutex_lock(&runner->lock);
    uint64_t begun = worker->steps_begun;
    worker->is_woken = true;
    pthread_cond_signal(&worker->woken);
    pthread_mutex_unlock(&runner->lock);
    return begun;
}

void runner_wake(struct runner *runner, const char *name)
{
    wake(runner, name);
}

uint64_t runner_steps(struct runner *runner, const char *name)
{
    struct worker *worker = find_worker(runner, name);
    if (!worker)
        return 0;
    pthread_mutex_lock(&runner->lock);
    uint64_t steps = worker->steps_done;
    pthread_mutex_unlock(&runner->lock);
    return steps;
}

bool runner_wait(struct runner *runner, const char *name, uint64_t steps, int64_t timeout_ms,
                 const atomic_bool *is_cancelled)
{
    struct worker *worker = find_worker(runner, name);
    if (!worker)
        return false;
    pthread_mutex_lock(&runner->lock);
    int64_t longest_ms = ++runner->waiters > MOST_LONG_WAITERS ? WAIT_SLICE_MS : LONGEST_WAIT_MS;
    int64_t left_ms = LH_MIN(timeout_ms, longest_ms), end_boot_ms = lh_now_boot_ms() + left_ms;
    for (; left_ms > 0 && worker->steps_done <= steps; left_ms = end_boot_ms - lh_now_boot_ms()) {
        if (runner->is_stopping || (is_cancelled && *is_cancelled))
            break;
        deadline_wait(&runner->stepped, &runner->lock, deadline_in(LH_MIN(left_ms, WAIT_SLICE_MS)));
    }
    runner->waiters--;
    bool has_stepped = worker->steps_done > steps;
    pthread_mutex_unlock(&runner->lock);
    return has_stepped;
}

bool runner_settle(struct runner *runner, const char *name, int64_t timeout_ms,
                   const atomic_bool *is_cancelled)
{
    return runner_wait(runner, name, wake(runner, name), timeout_ms, is_cancelled);
}
