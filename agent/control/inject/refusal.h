// The reasons not to attach that can be told without touching the process.
#pragma once

#include "agent/control/inject/linkage.h"
#include "agent/control/inject/threads.h"

/// What rules out even a stop: another tracer, a kernel thread, or a `pid` that is a thread's.
LH_MUST_USE struct lh_error *refusal_to_trace(pid_t pid, const struct thread *thread);

/// That, seccomp, and the like.
LH_MUST_USE struct lh_error *refusal_of_threads(pid_t pid, const thread_list *threads,
                                                bool allows_filter);

/// Go, 32 bits, an allocator inside the program, or a probe that is there already.
LH_MUST_USE struct lh_error *refusal_of_program(const struct memory *memory);
LH_MUST_USE struct lh_error *refusal_of_libraries(const struct memory *memory,
                                                  const struct linkage *linkage);

struct rights {
    int yama_scope; // 0 without Yama
    bool has_ptrace_capability, is_same_user;
};

struct rights refusal_read_rights(uid_t target);

/// Names the likeliest cause, once the kernel has denied access.
LH_MUST_USE struct lh_error *refusal_of_kernel(struct rights rights);

/// Explains why the thread could not be seized, or its memory opened.
LH_MUST_USE struct lh_error *refusal_of_errno(const struct thread *thread, int errnum);
