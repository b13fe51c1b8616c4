// A few walks for threads to borrow. One on a thread's own stack would leave another page of that
// resident, which adds up in a process with hundreds of threads. Any thread, and safe to re-enter.
#pragma once

#include "agent/probe/unwind.h"

/// NULL if all are in use.
struct walk *walks_borrow(void);
void walks_give_back(struct walk *walk);
