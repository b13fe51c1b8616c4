// The one way in which a tracked finding is written: settled, told and saved in one transaction.
// For the job and for handlers alike.
#pragma once

#include "server/jobs/findings/lifecycle.h"
#include "server/store/tracked_findings.h"

#define FINDINGS_JOB "findings"

/// One write transaction. Zeroed, it is not open.
struct tracking {
    struct transaction tx;
    struct lh_arena *arena;
    stored_mutes mutes;
    const char *user; // NULL for the server
    int64_t now_unix_ms;
    bool has_events;
};

LH_MUST_USE struct lh_error *tracking_begin(struct store *store, struct lh_arena *arena,
                                            const char *user, int64_t now_unix_ms,
                                            struct tracking *tracking);
void tracking_end(struct tracking *tracking);

/// Deletes it instead if it is to be forgotten.
LH_MUST_USE struct lh_error *tracking_save(struct tracking *tracking, Lh__StoredFinding *stored);

struct runner;

/// Also wakes whoever delivers the events.
LH_MUST_USE struct lh_error *tracking_commit(struct tracking *tracking, struct runner *runner);
