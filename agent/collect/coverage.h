// How much of a process's heap the probe sees, and why not all of it. Reasons are clauses, which
// say what to do where anything can be done.
#pragma once

#include "agent/collect/procfs.h"

/// Why no probe can be loaded into the process; or NULL.
const char *coverage_obstacle(pid_t pid);

/// Why a process that has the probe shows no ledger.
const char *coverage_why_no_ledger(const struct proc_stat *stat);
