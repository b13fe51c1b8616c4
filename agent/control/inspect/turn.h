// A process can have only one tracer, so inspectors of the same process take turns.
#pragma once

#include <sys/types.h>

#include "base/error.h"

/// Waits for the turn, and gives a descriptor whose closing ends it. Gives -1 if it cannot be had,
/// and the checks that follow then say why.
int turn_take(pid_t pid);

/// The same for a .NET heap's graph, which needs no right to trace. LH_UNAVAILABLE if another
/// inspector keeps the turn.
LH_MUST_USE struct lh_error *turn_take_for_graph(pid_t pid, int *fd);
