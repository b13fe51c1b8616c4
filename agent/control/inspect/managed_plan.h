// What a .NET heap's graph would cost, found without stopping the process. Both the buffer and the
// pause follow the number of objects and references, and each of those is a pointer in the heap.
#pragma once

#include "agent/control/inspection.h"

struct graph_plan {
    int64_t buffer_bytes, pause_us; // that are expected
    bool is_guessed;
    uint32_t buffer_mib, most_buffer_mib; // to allow the runtime, and that there is room for
};

/// Spare bytes.
struct graph_room {
    int64_t node, process_cgroup, own_cgroup;
};

/// Estimates the heap's pointers from a sample of its pages, or else guesses them from its size.
LH_MUST_USE struct lh_error *graph_plan_make(const struct inspection_order *order,
                                             struct graph_plan *plan);

/// Pure. LH_LIMIT, with the figures, if there is no room.
LH_MUST_USE struct lh_error *graph_plan_fit(const struct inspection_order *order, int64_t pointers,
                                            struct graph_room room, struct graph_plan *plan);
