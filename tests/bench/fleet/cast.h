// The nodes of a simulated fleet, and all that they will say. No I/O. One thread at a time.
//
// Nodes are in services of 1,000, each with stacks of its own. The processes of a service share
// four heaps, so a snapshot is encoded once and sent many times: that keeps the simulator cheap.
#pragma once

#include "tests/bench/fleet/node.h"

enum { CAST_SERVICE_NODES = 1000, CAST_HEAPS = 4 };

struct cast_plan {
    size_t nodes, bystanders, stacks;
    int64_t interval_ms;
};

struct cast_service {
    struct program *program;
    LH_VECTOR(struct lh_bytes) stack_reports; // packed Envelopes, with sequences from 1
    struct cast_tape {
        struct heap *heap;
        LH_VECTOR(struct heap_take) takes;
    } tapes[CAST_HEAPS];
};

/// Fill in the plan.
struct cast {
    struct cast_plan plan;
    struct lh_arena arena;
    struct synthetic_node *nodes;
    LH_VECTOR(struct cast_service) services; // named sim0, sim1 and so on
};

LH_MUST_USE struct lh_error *cast_init(struct cast *cast);
void cast_deinit(struct cast *cast);

/// Spreads the nodes' first steps evenly over the interval that begins then.
void cast_schedule(struct cast *cast, int64_t start_unix_ms);

static inline struct cast_service *cast_service_of(const struct cast *cast, size_t node)
{
    return &cast->services.items[node % cast->services.count];
}

LH_MUST_USE struct lh_error *cast_take(struct cast *cast, size_t node, int64_t step,
                                       struct heap_take *take);
LH_MUST_USE struct lh_error *cast_report(struct cast *cast, size_t node, int64_t step,
                                         struct lh_arena *arena, Lh__Report *report);
