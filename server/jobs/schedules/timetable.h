// When a schedule runs, whatever the wall clock does. Pure.
//
// A slot is a moment that the expression names. The state remembers which slots had a run, and not
// just the last one: so a clock that is set back doubles none, and a clock that was wrongly years
// ahead does not silence the schedule once it is put right.
#pragma once

#include "base/clock.h"
#include "server/jobs/schedules/cron.h"

enum { TIMETABLE_SPANS = 8 };

/// How far back a span reaches, and so the longest that a clock set back can hold runs up.
#define TIMETABLE_MEMORY_MS (31 * LH_DAY_MS)

struct timetable {
    struct cron cron;
    struct lh_zone zone;
};

/// Every slot from the first to the last had its run.
struct served_span {
    int64_t first_unix_ms, last_unix_ms;
};

/// A new schedule's has the present time, and no spans.
struct timetable_state {
    int64_t seen_unix_ms;                       // slots after this are still to come
    struct served_span served[TIMETABLE_SPANS]; // the one last added to is first
    size_t served_count;
};

struct timetable_step {
    bool is_changed; // the state must be saved, in one transaction with the run
    bool starts_run;
    bool is_late;        // it makes up for one slot or many
    int64_t due_unix_ms; // of the latest of them
};

struct timetable_step timetable_advance(const struct timetable *timetable,
                                        struct timetable_state *state, int64_t now_unix_ms);

/// The next slot that will have a run; in the past if one is due. It may be CRON_NEVER.
int64_t timetable_next(const struct timetable *timetable, const struct timetable_state *state);
