// Runs leakhound-inspect, which stops a process, copies its memory, and then scans the copy or
// saves it; or has a .NET runtime describe its heap. It blocks, so not on the loop's thread.
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "proto/pb.h"

/// All but the first need POLICY_HEAP_GRAPH, and take no `dump_path`.
enum inspection_aim {
    INSPECT_NATIVE,
    INSPECT_MANAGED_TYPES,    // gives `types`, and holds no object in memory
    INSPECT_MANAGED_HOLDINGS, // gives `scan`
    INSPECT_ALLOCATIONS,      // for inspection_record
};

struct inspection_order {
    enum inspection_aim aim;
    pid_t pid;
    uint64_t start_ticks;  // so that a later process with its pid is left alone
    const char *dump_path; // where the compressed core goes, whole or not at all; NULL to scan
    bool only_plans;       // it then stops nothing, and refuses only for lack of rights or room
    int64_t max_pause_ms;  // a longer one is refused; a native one is also broken off
    uint32_t buffer_mib;   // of a managed heap's first graph; 0 leaves it to the plan
    uint32_t most_stacks;  // of a scan
    int64_t for_ms;        // of a recording
    const atomic_bool *is_abandoned; // kills it; may be NULL
};

/// What an error about a managed heap begins with.
#define INSPECTION_NO_GRAPH "cannot take the heap graph of process %d"
#define INSPECTION_NO_RECORDING "cannot record the allocations of process %d"

/// leakhound-inspect fails with this status plus the code of its error.
enum { INSPECTION_FAILED_STATUS = 64 };

/// The result has what the order asks for, and `pause_us`. An incomplete graph of a managed heap is
/// taken once more if there is room; the result then also has the first one's `loss`.
LH_MUST_USE struct lh_error *inspection_run(struct lh_arena *arena,
                                            const struct inspection_order *order,
                                            Lh__Inspection **inspection);

/// Records who allocates in a .NET process. That stops nothing, and takes turns with heap graphs.
LH_MUST_USE struct lh_error *inspection_record(struct lh_arena *arena,
                                               const struct inspection_order *order,
                                               Lh__Allocations **allocations);
