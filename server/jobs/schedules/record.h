// A stored schedule, and the timetable that it stands for.
#pragma once

#include "server/jobs/schedules/timetable.h"
#include "server/store/schedules.h"

/// Reads the zone's file, so an update of tzdata takes effect with no restart.
LH_MUST_USE struct lh_error *record_timetable(struct lh_arena *arena, const Lh__Schedule *schedule,
                                              struct timetable *timetable);

struct timetable_state record_state(const Lh__StoredSchedule *stored);

LH_MUST_USE struct lh_error *record_save(struct transaction *tx, Lh__Schedule *schedule,
                                         const struct timetable_state *state);
