// The work of one run: take snapshots, ask what leaks and what changed, and write the report.
#pragma once

#include "proto/pb.h"
#include "server/jobs/runner.h"

/// Completes a report that has its time and selection. It is safe to do again. `previous` may be
/// NULL, and the report borrows from it.
LH_MUST_USE struct lh_error *run_make_report(const struct job_context *context,
                                             struct lh_arena *arena, const Lh__Schedule *schedule,
                                             const Lh__ScheduleReport *previous,
                                             Lh__ScheduleReport *report);
