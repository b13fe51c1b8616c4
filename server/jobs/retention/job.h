// The retention job: thins history as it ages, collects what is unused, and honours the size cap.
#pragma once

#include "server/jobs/retention/policy.h"
#include "server/jobs/runner.h"

#define RETENTION_JOB "retention"

/// The job's `own`. Fill in the settings; the rest is what it could lose without harm.
struct retention_job {
    struct retention_policy wanted; // complete
    int64_t max_bytes;              // 0 for no cap
    int64_t (*boot_clock)(void);    // NULL for the real one

    int64_t stepped_boot_ms; // 0 before the first step
    int64_t clock_unix_ms;   // may be ahead of the stored one
    int64_t swept_unix_ms, dropped_unix_ms, measured_unix_ms;
    int64_t compacted_unix_ms, compaction_rest_ms;
    bool is_short_of_room;
};

job_step_fn retention_step;
