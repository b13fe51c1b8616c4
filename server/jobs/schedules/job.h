// Runs the schedules. A run is three transactions: one queues it and moves the timetable on, one
// counts the attempt, and one stores the report with its notification. A kill between them repeats
// only the work, so each run ends in one report and one event.
#pragma once

#include "server/jobs/runner.h"

#define SCHEDULES_JOB "schedules"

/// The job's `own`: when the server started.
struct schedules_start {
    int64_t unix_ms, boot_ms;
};

job_step_fn schedules_step;

/// Gives a new store its schedule "daily". Later calls do nothing, even if that was removed.
LH_MUST_USE struct lh_error *schedules_add_default(struct store *store, int64_t now_unix_ms);
