// A schedule's report, for a terminal.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

LH_MUST_USE struct lh_error *report_print(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                          struct screen *screen);
