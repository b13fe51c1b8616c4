// A schedule's report, for a ticket or a wiki. Its times are in UTC, since its readers are
// anywhere.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

LH_MUST_USE struct lh_error *report_print_markdown(struct lh_arena *arena,
                                                   const Lh__ScheduleReport *report,
                                                   struct screen *screen);
