// What the agent of a synthetic node reports at each interval. Pure: the same node and step always
// give the same report, so a check can make again what was sent.
//
// The node has one probed process. Of every 20 others, one changes all the time and is reported at
// each interval, four are large and level (every 15th), and fifteen are small and level (every
// 60th). The first of the busy ones grows, so its samples split its memory by kind of mapping.
// Step 0 describes and samples them all.
#pragma once

#include "tests/bench/fleet/heap.h"

enum { NODE_BYSTANDERS = 200, NODE_PROBED_PID = 4000 };

struct synthetic_node {
    char name[48];
    const struct program *program;
    size_t bystanders;
    int64_t first_unix_ms, first_age_ms, interval_ms;
    // Of the probed process.
    const char *version; // NULL is 1.0
    int run;             // how often it has been restarted
    int64_t limit_bytes; // of its cgroup; 0 is none
    bool ends;           // with the next report
};

/// Of the probed process.
static inline int64_t node_private_bytes(const struct heap_take *take)
{
    return take->live_bytes + take->live_bytes / 8;
}

/// Process 0 is the probed one.
uint64_t node_process_key(const struct synthetic_node *node, size_t process);
bool node_samples_process(const struct synthetic_node *node, size_t process, int64_t step);

/// Where a node is in its first segment; it differs between nodes, as in a fleet that has run long.
struct heap_segment node_first_segment(const struct synthetic_node *node);

static inline int64_t node_time_unix_ms(const struct synthetic_node *node, int64_t step)
{
    return node->first_unix_ms + step * node->interval_ms;
}

/// The report has no sequence and no stacks.
LH_MUST_USE struct lh_error *node_report(const struct synthetic_node *node, int64_t step,
                                         const struct heap_take *take, bool as_keyframe,
                                         struct lh_arena *arena, Lh__Report *report);
