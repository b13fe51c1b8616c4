// The largest changes of the heap since a schedule's previous run.
#pragma once

#include "server/jobs/runner.h"
#include "server/jobs/schedules/survey.h"

/// For a report that has its services. Each is compared apart, so that two which share a library's
/// stack are not added up, and only one at a time is in memory.
LH_MUST_USE struct lh_error *changes_find(const struct job_context *context, struct lh_arena *arena,
                                          const struct survey *survey, Lh__ScheduleReport *report);
