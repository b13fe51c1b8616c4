#include "agent/probe/lifecycle.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/probe/hooks.h"
#include "agent/probe/sampler.h"
#include "agent/probe/tracker.h"

/// From the linker: the probe's own code lies between them.
extern __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];

// The program has one thread until RESOLVED, as making another allocates.
static enum { UNRESOLVED, RESOLVED, STARTING, OBSERVING, IDLE } phase;

static bool start_tracking(void)
{
    if (!tracker_start())
        return false;
    hooks_ignore_mappings_by(symbols_find_next("malloc"));
    return true;
}

static bool start(bool waits_for_environment)
{
    int saved_errno = errno;
    if (PROBE_LOAD(phase) == UNRESOLVED) {
        PROBE_STORE(phase, STARTING);
        uintptr_t code = (uintptr_t)__ehdr_start;
        stacks_hide((struct address_range){code, (uintptr_t)__etext - code});
        hooks_resolve_malloc();
        hooks_resolve_operators();
        hooks_resolve_mappings();
        hooks_resolve_threads();
        PROBE_STORE(phase, RESOLVED);
    }
    __typeof__(phase) expected = RESOLVED;
    if ((environ || !waits_for_environment) &&
        __atomic_compare_exchange_n(&phase, &expected, STARTING, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
        PROBE_STORE(phase, start_tracking() ? OBSERVING : IDLE);
    errno = saved_errno;
    return PROBE_LOAD(phase) == OBSERVING;
}

bool lifecycle_start(void)
{
    return PROBE_LOAD(phase) == OBSERVING || start(true);
}

static void after_fork_in_child(void)
{
    sampler_reset_after_fork();
    tracker_note_fork_in_child();
}

__attribute__((constructor)) static void on_load(void)
{
    if (!start(false))
        return;
    int saved_errno = errno;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    tracker_tend();
    hooks_try_operators();
    errno = saved_errno;
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (PROBE_LOAD(phase) == OBSERVING)
        tracker_note_exit();
}
