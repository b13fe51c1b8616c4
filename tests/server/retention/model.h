// Processes that report to the rig, and checks of what stays of them.
#pragma once

#include "proto/stack.h"
#include "tests/server/retention/rig.h"
#include "tests/server/site.h"

#define START_MS (20000 * LH_DAY_MS + 7 * LH_MINUTE_MS)
#define SHORT ((struct retention_policy){6 * LH_HOUR_MS, 2 * LH_DAY_MS, 5 * LH_DAY_MS})

enum { MOST_ROWS = 400 };

/// A process whose every snapshot can be made again from its step.
struct model {
    const char *node;
    uint64_t key;
    size_t rows;
    int64_t interval_ms, segment; // in snapshots
    int64_t started_unix_ms, skew_ms, steps;
    int64_t others_from_step; // before it, it has only its first row
    const char *exit_reason;  // set for its last report
    struct lh_module module;
    struct lh_address addresses[MOST_ROWS];
    struct lh_raw_stack stacks[MOST_ROWS];
    uint64_t ids[MOST_ROWS];
};

typedef LH_VECTOR(int64_t) steps;

struct model *model_start(struct rig *rig, const char *node, uint64_t key, size_t rows,
                          int64_t interval_ms, int64_t segment);

/// Rows come, change and go, and the cohorts widen.
struct lh_snapshot *model_snapshot(const struct model *model, int64_t step, struct lh_arena *arena);

void add_stacks(const struct model *model, Lh__Report *report);
Lh__Report *model_report(const struct model *model, int64_t step);
void send_whole(struct rig *rig, const char *node, Lh__Report *report);
void catch_up(struct rig *rig, struct model *model);
void end_with(struct rig *rig, struct model *model, const char *reason);

/// `model`, if any, reports meanwhile.
void pass(struct rig *rig, int64_t span_ms, int64_t step_ms, struct model *model);

/// The steps whose snapshots are stored. Each must replay, as a query would, to what was sent,
/// and have all its stacks.
steps stored_steps(struct rig *rig, const struct model *model);

bool has_step(steps found, int64_t step);
int64_t count_between(steps found, const struct model *model, int64_t newest_ms, int64_t oldest_ms);
void add_binary(struct rig *rig, int64_t module, size_t bytes);
