#include "agent/probe/readable.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "agent/probe/symbols.h"

enum { FURTHEST_STEP_DOWN_BYTES = 64 << 20 };

/// The thread's own stack. Asking libc for its bounds would allocate, so they are found by trial.
struct home {
    uintptr_t low, top; // readable in between
    uintptr_t floor;    // the stack does not reach below this
};

static pthread_t main_thread;
static uintptr_t main_stack_top;
static PROBE_THREAD_LOCAL struct home home;

void readable_start(void)
{
    if (!symbols_is_loaded_late()) // an attach borrows any thread
        main_thread = pthread_self();
    main_stack_top =
        system_auxiliary(AT_RANDOM); // the kernel puts these bytes above the first frame
}

static bool is_main_thread(pthread_t self)
{
    return main_thread ? self == main_thread : SYSTEM_CALL(gettid, 0) == SYSTEM_CALL(getpid, 0);
}

static PROBE_RARE bool extend_home(uintptr_t sp)
{
    if (!home.top) {
        // glibc keeps a thread's descriptor at the top of its stack.
        pthread_t self = pthread_self();
        uintptr_t top = is_main_thread(self) ? main_stack_top : (uintptr_t)self;
        home.low = readable_page_of(top);
        PROBE_STORE(home.top, top & -sizeof(uintptr_t));
    }
    if (sp >= home.low)
        return sp < home.top;
    if (sp < home.floor || home.low - sp > FURTHEST_STEP_DOWN_BYTES)
        return false;
    // Upward, since touching memory below the main stack would make it grow.
    for (uintptr_t page = readable_page_of(sp); page < home.low; page += ARCH_SMALLEST_PAGE_BYTES) {
        if (!system_is_readable(page)) {
            home.floor = page;
            return false;
        }
    }
    home.low = readable_page_of(sp);
    return true;
}

size_t readable_room_above(uintptr_t sp)
{
    return LH_LIKELY(sp >= home.low && sp < home.top) || extend_home(sp) ? home.top - sp : 0;
}
