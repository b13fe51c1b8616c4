// The one lock over the probe's tables. Its holder calls nothing that could wait for the host.
//
// Taking it can fail, and that is why the probe cannot hang: at once if this thread has it already
// (a signal handler that allocates), and after a bounded wait if its holder makes no progress (a
// thread that was suspended or left by longjmp). Later callers do not wait for that holder again.
//
// Nothing is locked across a fork. The kernel clears the lock in the child, which may so inherit
// a change that another thread had half made: whoever holds the lock must order its stores so that
// the tables are usable after each one.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// False if there is no memory; nothing else may then be called.
bool lock_start(void);

bool lock_take(void);
void lock_release(void);
bool lock_is_held_by_caller(void);

/// True at first, and in the child of any kind of fork, until lock_claim_process.
bool lock_is_in_new_process(void);
void lock_claim_process(void);

/// Of a byte that is 0 while lock_is_in_new_process is true.
uintptr_t lock_claim_address(void);

/// Does in the child what kernels before 4.14 do not.
void lock_clear_after_fork(void);
