// A report in a line, and as a notification. Pure.
#pragma once

#include "proto/notify.pb-c.h"
#include "proto/pb.h"

/// Such as "1 new leak, 2 continuing; 1 node missing". NULL if there is no memory.
char *schedule_headline(struct lh_arena *arena, const Lh__ScheduleReport *report,
                        bool is_too_early);

/// For a report that has its headline. The event borrows from it.
LH_MUST_USE struct lh_error *schedule_event(struct lh_arena *arena,
                                            const Lh__ScheduleReport *report, Lh__Event **event);
