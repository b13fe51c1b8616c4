// The probe's start, and what it does at a fork and at exit.
//
// Other libraries allocate before the probe's constructor runs, so the first hook to be called
// starts it. The constructor publishes the ledger, so that even the shortest program is seen.
// A probe that is loaded into a running process starts as late.h says.
#pragma once

#include <stdbool.h>

/// Finds the real allocator and, as soon as there is an environment to read, begins to observe.
/// Tells whether the probe is observing. Allocates nothing through the hooks.
bool lifecycle_start(void);
