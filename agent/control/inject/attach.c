#include "agent/control/inject/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/errand.h"
#include "agent/control/inject/refusal.h"
#include "agent/control/inject/safe_point.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

enum {
    LEAST_ERRAND_MS = 1000,
    TRIES_OF_A_RUNNING_THREAD = 32,
    PAUSE_BETWEEN_TRIES_US = 100,
    PAUSE_BETWEEN_ROUNDS_US = 10000,
};

struct search {
    const struct attach_order *order;
    int64_t deadline_boot_ms;
    struct memory memory;
    struct linkage linkage;
    struct errand errand;
    const char *obstacle; // the latest
    bool is_done;
};

/// `*is_running` tells whether it may be somewhere else a moment later.
static struct lh_error *try_thread(struct search *search, const struct thread *thread,
                                   bool *is_running)
{
    struct tracee tracee;
    *is_running = false;
    // Each stop makes some timed waits start over, so none is made in vain.
    if (linkage_loader_is_busy(&search->memory, &search->linkage)) {
        search->obstacle = SAFE_POINT_LOADER_IS_BUSY;
        return NULL;
    }
    int errnum = tracee_seize(thread->tid, &tracee);
    // A thread that is ending refuses too, and so does one of io_uring's.
    if (errnum)
        return errnum == EPERM && thread->tid == search->order->pid
                   ? refusal_of_errno(thread, errnum)
                   : NULL;
    struct lh_error *error = NULL;
    enum tracee_stop stop = tracee_wait(&tracee, search->deadline_boot_ms);
    if (stop == TRACEE_INTERRUPTED || stop == TRACEE_AT_SIGNAL) {
        safe_point_undo_interruption(&tracee);
        *is_running = !system_call_will_restart(arch_system_call(&tracee.state));
    }
    if (tracee.stop == TRACEE_INTERRUPTED) {
        const char *obstacle = safe_point_obstacle(&search->memory, &search->linkage, &tracee);
        int64_t least_boot_ms = lh_now_boot_ms() + LEAST_ERRAND_MS;
        if (obstacle)
            search->obstacle = obstacle;
        else
            error = errand_run(&search->errand, &tracee,
                               LH_MAX(search->deadline_boot_ms, least_boot_ms), &search->is_done);
    }
    tracee_release(&tracee);
    return error;
}

static bool goes_on(const struct search *search)
{
    return !search->is_done && lh_now_boot_ms() < search->deadline_boot_ms;
}

/// Sleepers first, as borrowing one delays no work.
static struct lh_error *try_threads(struct search *search, const thread_list *threads)
{
    for (const char *state = "SR"; *state; state++)
        for (const struct thread *thread = threads->items; thread < threads->items + threads->count;
             thread++) {
            bool is_worth_a_try = thread->state == *state;
            for (int tries = 0; is_worth_a_try && tries < TRIES_OF_A_RUNNING_THREAD &&
                                goes_on(search) && safe_point_is_likely(thread);
                 tries++) {
                if (tries)
                    usleep(PAUSE_BETWEEN_TRIES_US);
                LH_TRY(try_thread(search, thread, &is_worth_a_try));
            }
        }
    return NULL;
}

/// Everything is read afresh for each round, since the process goes on changing.
static struct lh_error *try_round(struct search *search)
{
    const struct attach_order *order = search->order;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    thread_list threads;
    LH_TRY(threads_list(&arena, order->pid, &threads));
    const struct thread *first = threads.items;
    LH_TRY(refusal_of_threads(order->pid, &threads, order->allows_seccomp_filter));
    memory_close(&search->memory);
    int errnum = memory_open(first->tid, &search->memory);
    if (errnum)
        return refusal_of_errno(first, errnum);
    LH_TRY(refusal_of_program(&search->memory));
    struct lh_error *error = linkage_read(&arena, &search->memory, &search->linkage);
    if (error && error->code == LH_UNAVAILABLE) {
        lh_error_free(error);
        search->obstacle = "it had not finished loading glibc";
        return NULL;
    }
    LH_TRY(error);
    LH_TRY(refusal_of_libraries(&search->memory, &search->linkage));
    LH_TRY(errand_plan(&arena, &search->memory, &search->linkage, order->probe_path,
                       &order->request, &search->errand));
    return try_threads(search, &threads);
}

struct lh_error *attach(const struct attach_order *order)
{
    // Two injectors could each borrow a thread, and load two probes.
    LH_AUTO(lh_close) int claim = open(proc_path(order->pid, "").text, O_RDONLY | O_CLOEXEC);
    if (claim >= 0 && flock(claim, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return lh_error_new(LH_UNAVAILABLE, "another attach to it is under way");
    tracee_prepare();
    struct search search = {.order = order,
                            .deadline_boot_ms = lh_now_boot_ms() + order->timeout_ms,
                            .memory = {.fd = -1},
                            .obstacle = "its threads stayed in calls that must not be interrupted"};
    struct lh_error *error;
    while (!(error = try_round(&search)) && goes_on(&search))
        usleep(PAUSE_BETWEEN_ROUNDS_US);
    memory_close(&search.memory);
    if (error || search.is_done)
        return error;
    return lh_error_new(LH_UNAVAILABLE, "timed out after %s with no safe point: %s",
                        lh_format_duration(order->timeout_ms).text, search.obstacle);
}
