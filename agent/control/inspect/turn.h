// A process can have only one tracer, so inspectors of the same process take turns.
#pragma once

#include <sys/types.h>

/// Waits for the turn, and gives a descriptor whose closing ends it. Gives -1 if it cannot be had,
/// and the checks that follow then say why.
int turn_take(pid_t pid);
