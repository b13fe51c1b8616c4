// The command that records who allocates in a .NET process.
#pragma once

#include "agent/control/task.h"

extern const struct task_steps allocations_steps;
