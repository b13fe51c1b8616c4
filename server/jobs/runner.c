#include "server/jobs/runner.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/hub/deadline.h"
#include "server/jobs/effort.h"
#include "server/store/fence.h"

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
    bool is_woken, gives_way;
    atomic_bool is_halted;
    int64_t session, begun_session; // that has the lease now, and that had it at the last step
    int64_t stubborn_until_boot_ms; // it gives no way before then
    struct job_standing standing;
};

struct runner {
    pthread_mutex_t lock;
    pthread_cond_t stepped;
    bool is_stopping;
    void (*on_news)(void *listener);
    void *listener;
    size_t waiters, claims, started, count;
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

static void tell(const struct runner *runner)
{
    if (runner->on_news)
        runner->on_news(runner->listener);
}

/// Waits out a write that the job's last server may have in hand; any later one is fenced off.
static struct lh_error *take_over(struct worker *worker, int64_t session)
{
    if (session == worker->begun_session)
        return NULL;
    fence_thread(session);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(worker->context.store, &tx));
    worker->begun_session = session;
    worker->context.leased_boot_ms = lh_now_boot_ms();
    return NULL;
}

/// Returns how long to rest. `*retry_ms` is 0 unless the step failed.
static int64_t take_step(struct worker *worker, int64_t session, int64_t *retry_ms)
{
    struct lh_error *err = take_over(worker, session);
    int64_t now_unix_ms = lh_now_unix_ms(), next_unix_ms = now_unix_ms + LONGEST_REST_MS;
    if (!err)
        err = worker->step(&worker->context, now_unix_ms, &next_unix_ms);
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

/// After a costly step it is deaf to wakes for a while, but not to someone who waits for it.
static void rest(struct worker *worker, struct timespec soonest, struct timespec due,
                 bool has_failed)
{
    pthread_mutex_t *lock = &worker->context.runner->lock;
    const struct job_standing *standing = &worker->standing;
    while (!worker->is_halted && (has_failed || standing->tickets == standing->served) &&
           deadline_wait(&worker->woken, lock, soonest)) {
    }
    while (!worker->is_halted && !worker->is_woken && deadline_wait(&worker->woken, lock, due)) {
    }
}

static void give_way(struct worker *worker)
{
    struct runner *runner = worker->context.runner;
    if (!worker->gives_way || lh_now_boot_ms() < worker->stubborn_until_boot_ms)
        return;
    struct timespec latest = deadline_in(RUNNER_LONGEST_YIELD_MS);
    while (runner->claims && !worker->is_halted) {
        if (deadline_wait(&worker->woken, &runner->lock, latest))
            continue;
        worker->stubborn_until_boot_ms = lh_now_boot_ms() + RUNNER_LONGEST_YIELD_MS;
        return;
    }
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct runner *runner = worker->context.runner;
    int64_t retry_ms = 0;
    pthread_setname_np(pthread_self(), worker->context.name);
    pthread_mutex_lock(&runner->lock);
    while (!runner->is_stopping) {
        int64_t session = worker->session;
        if (runner->on_news && !session) {
            pthread_cond_wait(&worker->woken, &runner->lock);
            continue;
        }
        worker->is_woken = false;
        worker->is_halted = false;
        uint64_t tickets = worker->standing.tickets;
        pthread_mutex_unlock(&runner->lock);
        int64_t began_us = effort_us(), rest_ms = take_step(worker, session, &retry_ms);
        struct timespec due = deadline_in(rest_ms);
        // Frequent wakes must not make a failing job spin, nor must a person wait out its back-off.
        int64_t deaf_ms = retry_ms ? LONGEST_WAIT_MS : effort_rest_ms(began_us);
        struct timespec soonest = deadline_in(LH_MIN(rest_ms, deaf_ms));
        pthread_mutex_lock(&runner->lock);
        worker->standing.steps++;
        worker->standing.failures += retry_ms && !worker->is_halted;
        if (!retry_ms)
            worker->standing.succeeded_unix_ms = lh_now_unix_ms();
        if (!worker->is_halted)
            worker->standing.served = LH_MAX(worker->standing.served, tickets);
        pthread_cond_broadcast(&runner->stepped);
        tell(runner);
        rest(worker, soonest, due, retry_ms != 0);
        give_way(worker);
    }
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

struct lh_error *runner_create(struct job_services services, const struct job *jobs, size_t count,
                               struct runner **created)
{
    struct runner *runner = calloc(1, sizeof *runner + count * sizeof *runner->workers);
    LH_TRY_ALLOC(runner);
    *runner = (struct runner){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .on_news = services.on_news,
                              .listener = services.listener,
                              .count = count};
    deadline_condition_init(&runner->stepped);
    for (size_t i = 0; i < count; i++) {
        runner->workers[i] =
            (struct worker){.step = jobs[i].step,
                            .gives_way = jobs[i].gives_way,
                            .standing.name = jobs[i].name,
                            .context = {.name = jobs[i].name,
                                        .own = jobs[i].own,
                                        .store = services.store,
                                        .roster = services.roster,
                                        .runner = runner,
                                        .is_stopping = &runner->workers[i].is_halted,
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
    for (size_t i = 0; i < runner->count; i++) {
        runner->workers[i].is_halted = true;
        pthread_cond_signal(&runner->workers[i].woken);
    }
    pthread_mutex_unlock(&runner->lock);
}

void runner_join(struct runner *runner)
{
    runner_stop(runner);
    while (runner && runner->started)
        pthread_join(runner->workers[--runner->started].thread, NULL);
}

void runner_destroy(struct runner *runner)
{
    if (!runner)
        return;
    runner_join(runner);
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

static uint64_t wake(struct runner *runner, struct worker *worker, bool takes_ticket)
{
    pthread_mutex_lock(&runner->lock);
    worker->standing.wakes++;
    uint64_t ticket = worker->standing.tickets += takes_ticket;
    worker->is_woken = true;
    pthread_cond_signal(&worker->woken);
    pthread_mutex_unlock(&runner->lock);
    tell(runner);
    return ticket;
}

void runner_wake(struct runner *runner, const char *name)
{
    struct worker *worker = find_worker(runner, name);
    if (worker)
        wake(runner, worker, false);
}

uint64_t runner_steps(struct runner *runner, const char *name)
{
    const struct worker *worker = find_worker(runner, name);
    return worker ? runner_standing(runner, (size_t)(worker - runner->workers)).steps : 0;
}

/// Holding the lock, waits until `*count` has reached `wanted`, and says whether it has.
static bool await_count(struct runner *runner, const uint64_t *count, uint64_t wanted,
                        int64_t left_ms, const atomic_bool *is_cancelled)
{
    int64_t end_boot_ms = lh_now_boot_ms() + left_ms;
    for (; left_ms > 0 && *count < wanted; left_ms = end_boot_ms - lh_now_boot_ms()) {
        if (runner->is_stopping || (is_cancelled && *is_cancelled))
            break;
        deadline_wait(&runner->stepped, &runner->lock, deadline_in(LH_MIN(left_ms, WAIT_SLICE_MS)));
    }
    return *count >= wanted;
}

bool runner_wait(struct runner *runner, const char *name, uint64_t steps, int64_t timeout_ms,
                 const atomic_bool *is_cancelled)
{
    struct worker *worker = find_worker(runner, name);
    if (!worker)
        return false;
    pthread_mutex_lock(&runner->lock);
    int64_t longest_ms = ++runner->waiters > MOST_LONG_WAITERS ? WAIT_SLICE_MS : LONGEST_WAIT_MS;
    bool has_stepped = await_count(runner, &worker->standing.steps, steps + 1,
                                   LH_MIN(timeout_ms, longest_ms), is_cancelled);
    runner->waiters--;
    pthread_mutex_unlock(&runner->lock);
    return has_stepped;
}

bool runner_settle(struct runner *runner, const char *name, int64_t timeout_ms,
                   const atomic_bool *is_cancelled)
{
    struct worker *worker = find_worker(runner, name);
    if (!worker)
        return false;
    uint64_t ticket = wake(runner, worker, true);
    pthread_mutex_lock(&runner->lock);
    bool is_served =
        await_count(runner, &worker->standing.served, ticket, timeout_ms, is_cancelled);
    pthread_mutex_unlock(&runner->lock);
    return is_served;
}

void runner_claim_way(struct runner *runner)
{
    if (!runner)
        return;
    pthread_mutex_lock(&runner->lock);
    runner->claims++;
    pthread_mutex_unlock(&runner->lock);
}

void runner_release_way(struct runner *runner)
{
    if (!runner)
        return;
    pthread_mutex_lock(&runner->lock);
    runner->claims--;
    for (size_t i = 0; !runner->claims && i < runner->count; i++)
        if (runner->workers[i].gives_way)
            pthread_cond_signal(&runner->workers[i].woken);
    pthread_mutex_unlock(&runner->lock);
}

size_t runner_job_count(const struct runner *runner)
{
    return runner->count;
}

struct job_standing runner_standing(struct runner *runner, size_t job)
{
    pthread_mutex_lock(&runner->lock);
    struct job_standing standing = runner->workers[job].standing;
    pthread_mutex_unlock(&runner->lock);
    return standing;
}

void runner_set_lease(struct runner *runner, size_t job, int64_t session)
{
    struct worker *worker = &runner->workers[job];
    pthread_mutex_lock(&runner->lock);
    worker->session = session;
    worker->is_halted = true; // until its next step, which is the first of this lease
    pthread_cond_signal(&worker->woken);
    pthread_mutex_unlock(&runner->lock);
}

uint64_t runner_take_ticket(struct runner *runner, size_t job)
{
    return wake(runner, &runner->workers[job], true);
}

void runner_hear_step(struct runner *runner, size_t job, uint64_t served)
{
    struct job_standing *standing = &runner->workers[job].standing;
    pthread_mutex_lock(&runner->lock);
    standing->steps++;
    standing->served = LH_MAX(standing->served, served);
    pthread_cond_broadcast(&runner->stepped);
    pthread_mutex_unlock(&runner->lock);
}
