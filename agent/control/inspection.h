// Runs leakhound-inspect, which stops a process, copies its memory, and then scans the copy or
// saves it. It blocks, so not on the loop's thread.
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "proto/pb.h"

struct inspection_order {
    pid_t pid;
    uint64_t start_ticks;  // so that a later process with its pid is left alone
    const char *dump_path; // where the compressed core goes, whole or not at all; NULL to scan
    bool only_plans;       // it then stops nothing, and refuses only for lack of rights or room
    int64_t max_pause_ms;  // a longer one is refused, or broken off
    uint32_t most_stacks;  // of a scan
    const atomic_bool *is_abandoned; // kills it; may be NULL
};

/// leakhound-inspect fails with this status plus the code of its error.
enum { INSPECTION_FAILED_STATUS = 64 };

/// The result has what the order asks for.
LH_MUST_USE struct lh_error *inspection_run(struct lh_arena *arena,
                                            const struct inspection_order *order,
                                            Lh__Inspection **inspection);
