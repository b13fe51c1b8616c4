// Whether the probe will work in a program that is about to be started.
#pragma once

#include "base/arena.h"

/// A sentence that says why the probe will not see the heap of the program that execvp would find
/// by `name`, or of its interpreter. NULL if nothing is known to stand in the way.
char *fitness_warning(struct lh_arena *arena, const char *name);
