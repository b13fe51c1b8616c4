// Threads that are neither joined nor detached. Each is held among the blocks, by its handle, and
// weighs as much as the stack that it keeps mapped.
//
// A thread may detach itself, end, and free the place of its handle before pthread_create returns.
// Its creator may as well join it before it has run. So whichever of the two comes first records
// it, and the thread does not begin its work before that.
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "agent/probe/blocks.h"
#include "agent/probe/hooks.h"
#include "agent/probe/lifecycle.h"
#include "agent/probe/lock.h"
#include "agent/probe/mirror.h"
#include "agent/probe/stack_pool.h"
#include "agent/probe/symbols.h"
#include "agent/probe/tracker.h"

_Static_assert(sizeof(thrd_t) == sizeof(pthread_t) && thrd_success == 0, "as in glibc");

/// What a creator hands to its thread.
struct launch {
    union {
        void *(*posix)(void *);
        int (*c11)(void *);
    } routine;
    void *argument;
    struct stack *stack; // held until it is settled
    size_t stack_bytes;
    bool is_settled;
    uint8_t users; // 0 if it may be used again
    struct launch *next;
};

static struct launch *launches;

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations
#define THREAD_CALLS(X)                                                                            \
    X(pthread_create, (pthread_t *, const pthread_attr_t *, void *(*)(void *), void *))            \
    X(pthread_join, (pthread_t, void **))                                                          \
    X(pthread_tryjoin_np, (pthread_t, void **))                                                    \
    X(pthread_timedjoin_np, (pthread_t, void **, const struct timespec *))                         \
    X(pthread_clockjoin_np, (pthread_t, void **, clockid_t, const struct timespec *))              \
    X(pthread_detach, (pthread_t))                                                                 \
    X(thrd_create, (thrd_t *, thrd_start_t, void *))                                               \
    X(thrd_join, (thrd_t, int *))                                                                  \
    X(thrd_detach, (thrd_t))                                                                       \
    X(pthread_getattr_default_np, (pthread_attr_t *))                                              \
    X(pthread_attr_getstacksize, (const pthread_attr_t *, size_t *))
#define AS_MEMBER(name, parameters) int(*name) parameters;
// NOLINTEND(bugprone-macro-parentheses)

static struct {
    THREAD_CALLS(AS_MEMBER)
} next;

void hooks_resolve_threads(void)
{
#define AS_LOOKUP(name, parameters) HOOKS_RESOLVE(name);
    THREAD_CALLS(AS_LOOKUP)
}

/// Before glibc 2.34 these are in libpthread, which may come later, with a plug-in.
#define IS_DEFINED(name)                                                                           \
    (lifecycle_start(), next.name || (hooks_resolve_threads(), next.name != NULL))

/// 0 for a thread that starts detached.
static size_t joinable_stack_bytes(const pthread_attr_t *attributes)
{
    int state;
    size_t bytes;
    return pthread_attr_getdetachstate(attributes, &state) == 0 &&
                   state == PTHREAD_CREATE_JOINABLE &&
                   next.pthread_attr_getstacksize(attributes, &bytes) == 0
               ? bytes
               : 0;
}

static size_t default_stack_bytes(void)
{
    pthread_attr_t attributes;
    if (next.pthread_getattr_default_np(&attributes) != 0)
        return 0;
    size_t bytes = joinable_stack_bytes(&attributes);
    pthread_attr_destroy(&attributes);
    return bytes;
}

/// Needs the lock. There are as many as threads have been waiting to run at once.
static struct launch *take_launch(void)
{
    struct launch *launch = launches;
    while (launch && PROBE_LOAD(launch->users))
        launch = launch->next;
    if (!launch && (launch = system_keep(sizeof *launch))) {
        launch->next = launches;
        PROBE_STORE(launches, launch);
    }
    if (launch)
        launch->users = 2;
    return launch;
}

/// NULL if the thread is not to be recorded.
static struct launch *prepare(const pthread_attr_t *attributes, void *argument)
{
    if (!lifecycle_start() || !next.pthread_getattr_default_np || !next.pthread_attr_getstacksize)
        return NULL;
    size_t bytes = attributes ? joinable_stack_bytes(attributes) : default_stack_bytes();
    struct stack *stack = bytes ? tracker_current_stack() : NULL;
    if (!stack)
        return NULL;
    struct launch *launch = NULL;
    if (tracker_enter()) {
        launch = take_launch();
        if (!launch)
            stack_release(stack);
        lock_release();
    }
    if (!launch) {
        mirror_count_lost(1);
        return NULL;
    }
    launch->argument = argument;
    launch->stack = stack;
    launch->stack_bytes = bytes;
    launch->is_settled = false;
    return launch;
}

/// Each side calls this once, and leaves the launch alone afterwards. `handle` is read only if the
/// other side has not been here. The lock keeps the later one until the record is whole.
static void settle(struct launch *launch, const pthread_t *handle)
{
    bool has_lock = tracker_enter();
    if (!__atomic_exchange_n(&launch->is_settled, true, __ATOMIC_ACQ_REL)) {
        if (has_lock) {
            tracker_add_block(*handle, launch->stack, LEDGER_THREAD, launch->stack_bytes);
            stack_release(launch->stack);
        } else {
            mirror_count_lost(1);
        }
    }
    if (has_lock)
        lock_release();
    __atomic_fetch_sub(&launch->users, 1, __ATOMIC_RELEASE);
}

static int note_creation(int error, struct launch *launch, const pthread_t *handle)
{
    if (error) {
        tracker_release_stack(launch->stack);
        PROBE_STORE(launch->users, 0);
    } else {
        settle(launch, handle);
    }
    return error;
}

static PROBE_OUT_OF_LINE void settle_in_thread(struct launch *launch)
{
    settle(launch, &(pthread_t){pthread_self()});
}

/// Ends in a tail call, so the thread's stack is as it would be without the probe.
static void *begin_posix_thread(void *shared)
{
    struct launch *launch = shared;
    void *(*routine)(void *) = launch->routine.posix, *argument = launch->argument;
    settle_in_thread(launch);
    return routine(argument);
}

static int begin_c11_thread(void *shared)
{
    struct launch *launch = shared;
    thrd_start_t routine = launch->routine.c11;
    void *argument = launch->argument;
    settle_in_thread(launch);
    return routine(argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
PROBE_EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                                void *(*routine)(void *), void *argument)
{
    if (!IS_DEFINED(pthread_create))
        return ENOSYS;
    struct launch *launch = prepare(attributes, argument);
    if (!launch)
        return next.pthread_create(handle, attributes, routine, argument);
    launch->routine.posix = routine;
    return note_creation(next.pthread_create(handle, attributes, begin_posix_thread, launch),
                         launch, handle);
}

PROBE_EXPORT int thrd_create(thrd_t *handle, thrd_start_t routine, void *argument)
{
    if (!IS_DEFINED(thrd_create))
        return thrd_error;
    struct launch *launch = prepare(NULL, argument);
    if (!launch)
        return next.thrd_create(handle, routine, argument);
    launch->routine.c11 = routine;
    return note_creation(next.thrd_create(handle, begin_c11_thread, launch), launch, handle);
}

/// As with a free, the record goes first: another thread may be given the handle at once.
#define RELEASE_HOOK(name, if_undefined, parameters, arguments)                                    \
    PROBE_EXPORT int name parameters                                                               \
    {                                                                                              \
        if (!IS_DEFINED(name))                                                                     \
            return if_undefined;                                                                   \
        struct freed_block freed = {0};                                                            \
        if (blocks_may_hold((void *)handle))                                                       \
            tracker_note_free((void *)handle, &freed);                                             \
        int error = next.name arguments;                                                           \
        tracker_settle_free((void *)handle, &freed, error);                                        \
        return error;                                                                              \
    }

RELEASE_HOOK(pthread_join, ENOSYS, (pthread_t handle, void **result), (handle, result))
RELEASE_HOOK(pthread_tryjoin_np, ENOSYS, (pthread_t handle, void **result), (handle, result))
RELEASE_HOOK(pthread_timedjoin_np, ENOSYS,
             (pthread_t handle, void **result, const struct timespec *deadline),
             (handle, result, deadline))
RELEASE_HOOK(pthread_clockjoin_np, ENOSYS,
             (pthread_t handle, void **result, clockid_t clock, const struct timespec *deadline),
             (handle, result, clock, deadline))
RELEASE_HOOK(pthread_detach, ENOSYS, (pthread_t handle), (handle))
RELEASE_HOOK(thrd_join, thrd_error, (thrd_t handle, int *result), (handle, result))
RELEASE_HOOK(thrd_detach, thrd_error, (thrd_t handle), (handle))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
