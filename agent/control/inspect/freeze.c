#include "agent/control/inspect/freeze.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/refusal.h"
#include "agent/control/inject/safe_point.h"
#include "agent/control/inspect/stopwatch.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    LOOK_AGAIN_MS = 2,
    KERNEL_PATIENCE_US = 500000, // for a thread that sleeps where nothing can wake it
    STRAGGLER_PATIENCE_MS = 100,
    REAPING_INTERVAL_US = 10000,
};

struct attempt {
    struct lh_arena *arena;
    struct freeze *freeze;
    pid_t pid;
    int64_t began_us, deadline_us;
};

/// A thread's exec waits until its siblings are reaped, while our seizing it waits for that exec.
static void reap_the_dead(LH_UNUSED int signal_number)
{
    int saved = errno;
    for (;;) {
        siginfo_t event = {0};
        if (waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !event.si_pid ||
            event.si_code == CLD_TRAPPED)
            break;
        waitid(P_PID, (id_t)event.si_pid, &event, WEXITED | WNOHANG | __WALL);
    }
    errno = saved;
}

static void reap_every(int interval_us)
{
    struct timeval interval = {0, interval_us};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = reap_the_dead, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

/// False if it still runs. The wait that the stop broke off is mended at once, in case we die.
static bool settle(struct tracee *tracee, int64_t deadline_boot_ms)
{
    if (tracee->stop != TRACEE_RUNNING)
        return true;
    enum tracee_stop stop = tracee_wait(tracee, deadline_boot_ms);
    if (stop == TRACEE_INTERRUPTED || stop == TRACEE_AT_SIGNAL)
        safe_point_undo_interruption(tracee);
    if (tracee->stop == TRACEE_ENDED)
        tracee_release(tracee);
    return stop != TRACEE_RUNNING;
}

static void settle_those_ready(struct freeze *freeze)
{
    while (freeze->settled_count < freeze->threads.count &&
           settle(&freeze->threads.items[freeze->settled_count].tracee, 0))
        freeze->settled_count++;
}

static struct lh_error *will_not_stop(const struct thread *thread)
{
    return lh_error_new(LH_UNAVAILABLE, "its thread %d (%s) did not stop in time%s", thread->tid,
                        thread->name,
                        thread->state == 'D' ? ": it waits in the kernel, as for a disk, a frozen "
                                               "cgroup or a child of vfork"
                                             : "");
}

static struct lh_error *await_all(const struct attempt *attempt)
{
    struct freeze *freeze = attempt->freeze;
    while (freeze->settled_count < freeze->threads.count) {
        struct tracee *tracee = &freeze->threads.items[freeze->settled_count].tracee;
        if (settle(tracee, lh_now_boot_ms() + LOOK_AGAIN_MS)) {
            freeze->settled_count++;
            continue;
        }
        for (size_t i = freeze->settled_count + 1; i < freeze->threads.count; i++)
            settle(&freeze->threads.items[i].tracee, 0);
        struct thread now;
        if (!thread_read(tracee->tid, &now)) {
            // The end of a first thread is not reported while others live.
            tracee->stop = TRACEE_ENDED;
            tracee_release(tracee);
        } else if (stopwatch_us() > attempt->deadline_us ||
                   (now.state == 'D' && stopwatch_us() > attempt->began_us + KERNEL_PATIENCE_US)) {
            return will_not_stop(&now);
        }
    }
    return NULL;
}

static struct lh_error *remember(struct freeze *freeze, pid_t tid)
{
    LH_TRY_ALLOC(lh_map_put(&freeze->known, (uint64_t)tid, freeze));
    return NULL;
}

static struct lh_error *seize(const struct attempt *attempt, const struct thread *thread)
{
    struct freeze *freeze = attempt->freeze;
    struct frozen_thread frozen = {.facts = *thread};
    LH_TRY_ALLOC(LH_RESERVE(attempt->arena, &freeze->threads, 1));
    int errnum = tracee_seize(thread->tid, &frozen.tracee);
    if (!errnum) {
        freeze->threads.items[freeze->threads.count++] = frozen;
        settle_those_ready(freeze);
        return remember(freeze, thread->tid);
    }
    struct thread now;
    if (errnum == ESRCH || !thread_read(thread->tid, &now))
        return NULL;
    if (now.tracer == getpid()) // by an exec, a thread that we hold has taken the first one's id
        return threads_ended();
    LH_TRY(refusal_to_trace(attempt->pid, &now));
    // Some kernels refuse io_uring's workers, which run none of the program's code.
    return lh_text_starts_with(now.name, "iou-") ? remember(freeze, thread->tid)
                                                 : refusal_of_errno(&now, errnum);
}

/// A listing may skip threads while others end, so it is whole only if the kernel counts as many.
static struct lh_error *seize_newcomers(const struct attempt *attempt, bool *has_all)
{
    DIR *folder = opendir(proc_path(attempt->pid, "task").text);
    if (!folder)
        return threads_ended();
    struct lh_error *error = NULL;
    nlink_t accounted = 0;
    *has_all = true;
    for (struct dirent *entry; !error && (entry = readdir(folder));) {
        struct thread thread;
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (!tid || lh_map_get(&attempt->freeze->known, (uint64_t)tid)) {
            accounted++; // "." and ".." count as links too
        } else if (thread_read(tid, &thread)) {
            *has_all = false;
            error = seize(attempt, &thread);
        } else {
            accounted += tid == attempt->pid; // a first thread that has ended stays listed
        }
    }
    struct stat listing;
    *has_all = *has_all && fstat(dirfd(folder), &listing) == 0 && listing.st_nlink == accounted;
    closedir(folder);
    return error;
}

static void forget_the_ended(struct freeze *freeze)
{
    size_t kept = 0;
    for (size_t i = 0; i < freeze->threads.count; i++) {
        const struct frozen_thread *thread = &freeze->threads.items[i];
        if (thread->tracee.stop == TRACEE_ENDED)
            lh_map_remove(&freeze->known, (uint64_t)thread->facts.tid);
        else
            freeze->threads.items[kept++] = *thread;
    }
    freeze->threads.count = freeze->settled_count = kept;
}

static struct lh_error *stop_all(const struct attempt *attempt, const thread_list *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        LH_TRY(seize(attempt, &threads->items[i]));
    for (bool has_all = false; !has_all;) {
        LH_TRY(await_all(attempt));
        forget_the_ended(attempt->freeze);
        if (stopwatch_us() > attempt->deadline_us)
            return lh_error_new(LH_UNAVAILABLE, "its threads could not all be stopped in time");
        LH_TRY(seize_newcomers(attempt, &has_all));
    }
    return attempt->freeze->threads.count ? NULL : threads_ended();
}

struct lh_error *freeze_begin(struct lh_arena *arena, pid_t pid, const thread_list *threads,
                              int64_t deadline_us, struct freeze *freeze)
{
    tracee_prepare();
    reap_every(REAPING_INTERVAL_US);
    struct lh_error *error =
        stop_all(&(struct attempt){arena, freeze, pid, stopwatch_us(), deadline_us}, threads);
    reap_every(0);
    return error;
}

bool freeze_holds(const struct freeze *freeze)
{
    return ptrace(PTRACE_GETEVENTMSG, freeze->threads.items[0].facts.tid, NULL, &(long){0}) == 0;
}

bool freeze_end(struct freeze *freeze)
{
    const int64_t deadlines_boot_ms[] = {0, lh_now_boot_ms() + STRAGGLER_PATIENCE_MS};
    for (size_t pass = 0; pass < LH_COUNT(deadlines_boot_ms); pass++)
        for (size_t i = 0; i < freeze->threads.count; i++) {
            struct tracee *tracee = &freeze->threads.items[i].tracee;
            if (settle(tracee, deadlines_boot_ms[pass]) && tracee->stop != TRACEE_ENDED) {
                tracee_release(tracee);
                tracee->stop = TRACEE_ENDED;
            }
        }
    forget_the_ended(freeze);
    bool are_all_free = !freeze->threads.count;
    lh_map_deinit(&freeze->known);
    *freeze = (struct freeze){0};
    return are_all_free;
}
