// Runs the background jobs, each on a thread of its own, a step at a time.
//
// A job keeps its state in the store, so a step may come at any time: at start, when it is due,
// when woken, and at least once a minute, which also covers a wall clock that was set. A handler
// writes to the store and wakes the job; it never touches the job's memory.
//
// Among several servers a job steps only on the one that has its lease. Wakes and waits reach it
// from any of them.
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "proto/identity.h"
#include "server/hub/roster.h"
#include "server/store/store.h"

struct runner;

/// Answers a query as the API would. Jobs lie below the API, so the daemon wires this in.
typedef struct lh_error *job_ask_fn(const void *answerer, const struct lh_identity *caller,
                                    struct lh_arena *arena, const atomic_bool *is_cancelled,
                                    const Lh__Query *query, Lh__Answer *answer);

/// What all jobs share.
struct job_services {
    struct store *store;
    struct roster *roster;
    job_ask_fn *ask;
    const void *answerer;
    /// NULL on a lone server, which runs every job. Otherwise none runs before runner_set_lease,
    /// and this is called after each wake and step. It must not wait.
    void (*on_news)(void *listener);
    void *listener;
};

struct job_context {
    const char *name;
    void *own; // the job's `own`
    struct store *store;
    struct roster *roster;
    struct runner *runner;          // to wake another job
    const atomic_bool *is_stopping; // or the lease is lost; a long step checks it, and returns
    int64_t leased_boot_ms;         // when it last came to this server; 0 on a lone one
    job_ask_fn *ask;
    const void *answerer;
};

/// Does what is due. `*next_unix_ms` starts a minute ahead: lower it to come back sooner.
/// An error is logged, and the step tried again after a delay that doubles up to a minute.
typedef struct lh_error *job_step_fn(const struct job_context *context, int64_t now_unix_ms,
                                     int64_t *next_unix_ms);

struct job {
    const char *name;
    job_step_fn *step;
    void *own;      // borrowed: settings, or a cache that the job could lose without harm
    bool gives_way; // it is costly, and nobody waits for it; see runner_claim_way
};

/// Asks as an operator named after the job. Hold no transaction meanwhile. The answer is in
/// `arena`, and the query is cancelled when the server stops.
LH_MUST_USE struct lh_error *job_ask(const struct job_context *context, struct lh_arena *arena,
                                     const Lh__Query *query, Lh__Answer *answer);

/// Copies the table. `*runner` is set before the first step, which may reach it through a query.
/// After a failure too, it is for runner_destroy.
LH_MUST_USE struct lh_error *runner_create(struct job_services services, const struct job *jobs,
                                           size_t count, struct runner **runner);

/// Ends every wait, and has each job stop after the step in hand.
void runner_stop(struct runner *runner);
/// Stops it, and waits for those steps.
void runner_join(struct runner *runner);
void runner_destroy(struct runner *runner);

// Any thread. With no runner, or no job of that name, these do nothing and return 0 or false.

/// Has the job begin a step soon. Wakes that come during a step make one more step.
void runner_wake(struct runner *runner, const char *name);

/// How many steps the job has finished. Take it before reading the store, then runner_wait.
uint64_t runner_steps(struct runner *runner, const char *name);

/// Waits until the job has finished more than `steps`, and says whether it has. So that queries
/// are not starved, a wait lasts a second at most, and less when many wait: the client asks again.
/// `is_cancelled` may be NULL.
bool runner_wait(struct runner *runner, const char *name, uint64_t steps, int64_t timeout_ms,
                 const atomic_bool *is_cancelled);

/// Wakes the job, and waits up to the whole time-out for a step that began after this call.
bool runner_settle(struct runner *runner, const char *name, int64_t timeout_ms,
                   const atomic_bool *is_cancelled);

enum { RUNNER_LONGEST_YIELD_MS = 2 * LH_SECOND_MS };

/// Until each claim is released, a job that gives way puts off every step. Once it has waited for
/// RUNNER_LONGEST_YIELD_MS it goes on freely for as long, so endless queries only halve its pace.
void runner_claim_way(struct runner *runner);
void runner_release_way(struct runner *runner);

// For whoever shares the jobs between servers. A job is named by its place in the table.

/// Counts that only rise. A ticket is served once a step that began after it was taken has ended.
struct job_standing {
    const char *name;
    uint64_t wakes, steps, tickets, served;
    uint64_t failures;         // of steps on this server
    int64_t succeeded_unix_ms; // likewise; 0 if none has
};

size_t runner_job_count(const struct runner *runner);
struct job_standing runner_standing(struct runner *runner, size_t job);

/// The job may run while this session lives (see store/fence.h). 0 stops it.
void runner_set_lease(struct runner *runner, size_t job, int64_t session);

/// Wakes the job.
uint64_t runner_take_ticket(struct runner *runner, size_t job);

/// Another server has finished a step, and has served this one's tickets up to `served`.
void runner_hear_step(struct runner *runner, size_t job, uint64_t served);
