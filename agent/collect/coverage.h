// How much of a process's heap the probe sees, and why not all of it. Reasons are clauses, which
// say what to do where anything can be done. They hold no figure that drifts, since each change
// is reported.
#pragma once

#include "agent/collect/compact_snapshot.h"
#include "agent/collect/proc/procfs.h"
#include "proto/pb.h"

/// Why no probe can work in the process; or NULL.
const char *coverage_obstacle(pid_t pid);

/// Why a process that has the probe shows no ledger.
const char *coverage_why_no_ledger(pid_t pid, const struct proc_stat *stat);

/// Why a process has no probe. `expects_probe` says that it was meant to.
const char *coverage_why_no_probe(pid_t pid, const struct proc_stat *stat, bool expects_probe);

/// What has been learnt of a probed process over its snapshots. Zeroed, it is nothing.
struct coverage {
    const char *blind_spot; // what its program or its libraries hide from the probe
    bool is_examined;
    bool was_attached, was_off, is_dotnet;
    bool has_managed_counters; // which show what is not from malloc
    int64_t most_heap_bytes;
    int64_t private_bytes; // the latest known
};

/// Looks at the program and at what is preloaded into it, the first time that it is called.
void coverage_examine(struct coverage *coverage, pid_t pid);

/// Learns from the snapshot, and sets the coverage, gap and reason of a report that has its mode.
/// Pure.
LH_MUST_USE struct lh_error *coverage_judge(struct coverage *coverage,
                                            const struct compact_snapshot *snapshot,
                                            struct lh_arena *arena, Lh__ProcessReport *report);
