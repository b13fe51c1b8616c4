// Whether a stopped thread may call dlopen: it must hold no lock of the allocator, the loader or
// libc. That is so if it waits in a system call for something outside, or if it runs the program's
// own code, and in either case is not in a signal handler that interrupted one of those three.
#pragma once

#include "agent/control/inject/linkage.h"
#include "agent/control/inject/threads.h"
#include "agent/control/inject/tracee.h"

#define SAFE_POINT_LOADER_IS_BUSY "its dynamic loader stayed busy"

/// Whether a stop is worth trying, and harmless. It would cut a blocked write short, for one.
bool safe_point_is_likely(const struct thread *thread);

/// A stop fails some waits with EINTR, though no handler ran. This has the kernel make them again.
void safe_point_undo_interruption(struct tracee *tracee);

/// NULL at a safe point; otherwise what is in the way, as a clause.
const char *safe_point_obstacle(const struct memory *memory, const struct linkage *linkage,
                                const struct tracee *tracee);
