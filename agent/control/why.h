// The two steps of `why` on a node: measure the pause, then scan the heap.
#pragma once

#include "agent/control/task.h"

extern const struct task_steps why_plan_steps, why_scan_steps;
