#include "agent/probe/lifecycle.h"

#include <errno.h>
#include <unistd.h>

#include "agent/probe/hooks.h"
#include "agent/probe/ledger_file.h"
#include "agent/probe/redirect.h"
#include "agent/probe/sampler.h"
#include "agent/probe/settings.h"
#include "agent/probe/sites.h"
#include "agent/probe/symbols.h"
#include "agent/probe/tracker.h"

/// From the linker: the probe's own code lies between them.
extern __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];

/// What pthread_atfork calls, but weak: see symbols.h.
extern __attribute__((weak)) int __register_atfork(void (*prepare)(void), void (*parent)(void),
                                                   void (*child)(void), void *library);

// The program has one thread until RESOLVED, as making another allocates.
static enum { UNRESOLVED, RESOLVED, STARTING, OBSERVING, IDLE } phase;

static void resolve(void)
{
    PROBE_STORE(phase, STARTING);
    uintptr_t code = (uintptr_t)__ehdr_start;
    sites_hide((struct address_range){code, (uintptr_t)__etext - code});
    hooks_resolve_malloc();
    hooks_resolve_operators();
    hooks_resolve_mappings();
    hooks_resolve_threads();
}

static bool start_preloaded(void)
{
    if (!symbols_are_glibcs() || !tracker_start())
        return false;
    redirect_own_string_calls();
    redirect_lookups(); // only RTLD_DEEPBIND depends on it
    hooks_redirect_allocators();
    return true;
}

static bool start(bool waits_for_environment)
{
    int saved_errno = errno;
    if (PROBE_LOAD(phase) == UNRESOLVED) {
        resolve();
        PROBE_STORE(phase, RESOLVED);
    }
    __typeof__(phase) expected = RESOLVED;
    if ((environ || !waits_for_environment) &&
        __atomic_compare_exchange_n(&phase, &expected, STARTING, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
        PROBE_STORE(phase, start_preloaded() ? OBSERVING : IDLE);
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

static bool follow_forks(void)
{
    return __register_atfork(NULL, NULL, after_fork_in_child, NULL) == 0;
}

static struct late_request *find_request(void)
{
    uintptr_t page = (uintptr_t)__builtin_frame_address(0) & -(uintptr_t)ARCH_SMALLEST_PAGE_BYTES;
    for (size_t above = 0; above < LATE_STACK_BYTES; above += ARCH_SMALLEST_PAGE_BYTES) {
        page += ARCH_SMALLEST_PAGE_BYTES;
        if (!system_is_readable(page))
            break;
        if (((struct late_request *)page)->magic == LATE_MAGIC)
            return (struct late_request *)page;
    }
    return NULL;
}

static bool can_make_ledger(void)
{
    struct ledger_file trial;
    if (!ledger_file_create(&trial, 2 * LEDGER_RECORDS_OFFSET))
        return false;
    ledger_file_destroy(&trial);
    return true;
}

/// Until the phase is OBSERVING, hooks sample nothing. So no block is recorded while some call that
/// could free it still goes past them.
static enum late_outcome start_late(struct late_request *request)
{
    __atomic_store_n(&request->outcome, LATE_STARTING, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&request->is_cancelled, __ATOMIC_SEQ_CST))
        return LATE_CANCELLED;
    if (!can_make_ledger())
        return LATE_NO_LEDGER;
    settings_take(request);
    resolve();
    if (!tracker_start() || !follow_forks())
        return LATE_NO_MEMORY;
    if (!redirect_all())
        return LATE_PROTECTED;
    hooks_redirect_allocators();
    hooks_try_operators();
    tracker_tend();
    PROBE_STORE(phase, OBSERVING);
    return LATE_STARTED;
}

/// A debugger that read a name under /proc would open one of its own descriptors, and might hang.
static void drop_name_of_descriptor(void)
{
    char *name = symbols_own_module()->l_name;
    if (strncmp(name, "/proc/", strlen("/proc/")) == 0 && strlen(name) >= strlen(LATE_PROBE_NAME))
        memcpy(name, LATE_PROBE_NAME, sizeof LATE_PROBE_NAME);
}

static PROBE_RARE void on_late_load(void)
{
    struct late_request *request = find_request();
    if (!request)
        return;
    drop_name_of_descriptor();
    PROBE_STORE(request->outcome, start_late(request));
}

__attribute__((constructor)) static void on_load(void)
{
    if (symbols_is_loaded_late()) {
        on_late_load();
        return;
    }
    if (!start(false))
        return;
    int saved_errno = errno;
    follow_forks();
    tracker_tend();
    hooks_try_operators();
    errno = saved_errno;
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (PROBE_LOAD(phase) == OBSERVING)
        tracker_note_exit();
}
