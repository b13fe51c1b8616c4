#include "agent/probe/lock.h"

#include <sys/mman.h>

#include "agent/probe/symbols.h"
#include "agent/probe/system.h"

// Patience is counted in naps, not by a clock, so a process that is stopped as a whole keeps it.
enum { SPINS = 200, NAP_NS = 50 * 1000, NAPS = 5000 };

struct cleared_by_fork {
    uint64_t ticket;       // rises at each take and release, so it is odd while held
    uint64_t stuck_ticket; // one that somebody gave up on
    bool is_claimed;
};

static struct cleared_by_fork *state;
static const char *is_single_threaded = &(const char){0};
static PROBE_THREAD_LOCAL volatile bool is_inside;

bool lock_start(void)
{
    state = system_map(sizeof *state);
    if (!state)
        return false;
    SYSTEM_CALL(madvise, state, system_page_bytes(), MADV_WIPEONFORK);
    uintptr_t flag = symbols_find_first("__libc_single_threaded").address;
    if (flag)
        is_single_threaded = (const char *)flag;
    return true;
}

static bool try_take(uint64_t ticket)
{
    if (ticket & 1)
        return false;
    if (*is_single_threaded) {
        PROBE_STORE(state->ticket, ticket + 1);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        return true;
    }
    return __atomic_compare_exchange_n(&state->ticket, &ticket, ticket + 1, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

static PROBE_RARE bool wait_and_take(void)
{
    uint64_t awaited = 0;
    for (unsigned spins = 0, naps = 0;; spins++) {
        uint64_t ticket = PROBE_LOAD(state->ticket);
        if (try_take(ticket))
            return true;
        if (ticket & 1 && ticket == PROBE_LOAD(state->stuck_ticket))
            return false;
        if (spins < SPINS) {
            arch_pause();
            continue;
        }
        naps = ticket == awaited ? naps + 1 : 0;
        awaited = ticket;
        if (naps == NAPS)
            PROBE_STORE(state->stuck_ticket, ticket);
        SYSTEM_CALL(nanosleep, &(struct timespec){.tv_nsec = NAP_NS});
    }
}

bool lock_take(void)
{
    if (LH_UNLIKELY(is_inside))
        return false;
    is_inside = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (LH_LIKELY(try_take(PROBE_LOAD(state->ticket))) || wait_and_take())
        return true;
    is_inside = false;
    return false;
}

void lock_release(void)
{
    // It is even here in the child of a signal handler that forked.
    PROBE_STORE(state->ticket, (state->ticket | 1) + 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    is_inside = false;
}

bool lock_is_held_by_caller(void)
{
    return is_inside;
}

bool lock_is_in_new_process(void)
{
    return !PROBE_LOAD(state->is_claimed);
}

void lock_claim_process(void)
{
    PROBE_STORE(state->is_claimed, true);
}

uintptr_t lock_claim_address(void)
{
    return (uintptr_t)&state->is_claimed;
}

void lock_clear_after_fork(void)
{
    if (state->is_claimed || state->ticket) // a store would make the cleared page resident
        *state = (struct cleared_by_fork){0};
}
