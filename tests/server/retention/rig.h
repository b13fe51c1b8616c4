// A store, the retention job and ingest's own code, under a fake clock. One at a time.
#pragma once

#include "server/jobs/retention/job.h"
#include "tests/support/check.h"

struct rig {
    const char *location;
    struct store *store;
    struct retention_job job;
    int64_t now_unix_ms; // the boot clock moves with it, except by `leap_ms`
    int64_t leap_ms;
    struct transaction tx; // of the reports since the last step
};

struct rig *rig_open(const char *location, struct retention_policy policy, int64_t now_unix_ms);
void rig_close(struct rig *rig);

void rig_greet(struct rig *rig, const char *node);

/// What the Ack lists is in `arena`.
Lh__Ack rig_ingest(struct rig *rig, struct lh_arena *arena, const char *node, Lh__Report *report);
void rig_commit(struct rig *rig);

/// Steps the job until it has nothing to do.
void rig_settle(struct rig *rig);

/// The same for another thread: it leaves `tx` alone, and asserts nothing.
LH_MUST_USE struct lh_error *rig_run_job(struct rig *rig);

/// The number that a statement gives; 0 for none. `sql` must be a literal.
int64_t rig_number(struct rig *rig, const char *sql);

/// The samples of the node's processes that wait in bundles.
int64_t rig_count_waiting(struct rig *rig, const char *node);
