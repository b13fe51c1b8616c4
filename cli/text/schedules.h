// Lists of schedules and of their reports.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

/// Its name, when it runs and on what, and its next and last runs.
void schedules_print_one(const Lh__Schedule *schedule, struct screen *screen);
void schedules_print(const Lh__ScheduleListReply *reply, struct screen *screen);

LH_MUST_USE struct lh_error *schedules_print_reports(struct lh_arena *arena,
                                                     const Lh__ScheduleReportsReply *reply,
                                                     struct screen *screen);
