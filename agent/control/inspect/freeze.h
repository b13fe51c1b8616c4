// Stops every thread of a process, and lets them go. No signal is sent, so the kernel lets them go
// just the same if this process dies, and one that SIGSTOP had stopped stays so. One thread only.
#pragma once

#include "agent/control/inject/threads.h"
#include "agent/control/inject/tracee.h"
#include "base/map.h"

struct frozen_thread {
    struct thread facts;
    struct tracee tracee;
};

/// Zeroed, it holds nothing.
struct freeze {
    LH_VECTOR(struct frozen_thread) threads; // once begun, all are stopped, the oldest first
    size_t settled_count;                    // of the first ones, which have stopped or ended
    struct lh_map known;                     // the ids that need no second look
};

/// `threads` is a recent list. `deadline_us` is by the stopwatch. Call freeze_end after a failure
/// too.
LH_MUST_USE struct lh_error *freeze_begin(struct lh_arena *arena, pid_t pid,
                                          const thread_list *threads, int64_t deadline_us,
                                          struct freeze *freeze);

/// False once the process has been killed.
bool freeze_holds(const struct freeze *freeze);

/// False if a thread has not stopped. It cannot be detached, and is let go when this process exits.
bool freeze_end(struct freeze *freeze);
