// A process's threads, as /proc shows them without stopping any.
#pragma once

#include <sys/types.h>

#include "agent/control/inject/arch.h"
#include "base/error.h"
#include "base/vector.h"

struct thread {
    pid_t tid, process, tracer;
    pid_t inner_tid; // in its own namespace
    char name[32];
    char state; // as ps shows it
    int seccomp_mode;
    uid_t uid;
    bool is_of_kernel, has_shadow_stack;
};

typedef LH_VECTOR(struct thread) thread_list;

/// False if it has ended.
bool thread_read(pid_t tid, struct thread *thread);

/// Those that have not ended. LH_NOT_FOUND if there are none.
LH_MUST_USE struct lh_error *threads_list(struct lh_arena *arena, pid_t pid, thread_list *threads);

/// The system call that the thread sleeps in, with no result. Its number is -1 if there is none.
struct system_call thread_sleeping_call(pid_t tid);

LH_MUST_USE struct lh_error *threads_ended(void);
