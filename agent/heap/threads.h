// Which memory is each thread's, as glibc lays it out.
#pragma once

#include "agent/core/core.h"
#include "agent/heap/areas.h"

/// No less than what each thread has just below its thread pointer.
uint64_t threads_tls_bytes(const struct core *core);

/// Its thread-local variables, and glibc's record of it.
struct span thread_variables(const struct core *core, const struct core_thread *thread,
                             uint64_t tls_bytes);

/// Both are empty where a thread runs on other memory than its own stack, such as a fiber's.
struct thread_stack {
    struct span live, dead;
};

struct thread_stack thread_stack(const struct core *core, const struct core_thread *thread);

/// LH_MALFORMED if threads share so much memory that to read each one's would take without end.
LH_MUST_USE struct lh_error *threads_check_apart(const struct core *core);

/// Adds the red zone of each context that swapcontext or a signal has saved in the area.
LH_MUST_USE struct lh_error *threads_find_suspended(const struct core *core, struct span area,
                                                    area_set *tops);

/// glibc keeps the stacks of threads that have ended. Only its record of each, at the top, still
/// means something.
LH_MUST_USE struct lh_error *threads_find_finished(const struct core *core, area_set *records,
                                                   area_set *dead);
