#include "server/jobs/schedules/record.h"

#include "base/zone/zone_files.h"

struct lh_error *record_timetable(struct lh_arena *arena, const Lh__Schedule *schedule,
                                  struct timetable *timetable)
{
    LH_TRY(lh_error_wrap(cron_parse(schedule->cron, &timetable->cron), "cron '%.80s'",
                         schedule->cron));
    return lh_zone_load(arena, schedule->zone, &timetable->zone);
}

struct timetable_state record_state(const Lh__StoredSchedule *stored)
{
    struct timetable_state state = {
        .seen_unix_ms = stored->seen_unix_ms,
        .served_count = LH_MIN(stored->n_served_unix_ms / 2, (size_t)TIMETABLE_SPANS)};
    for (size_t i = 0; i < state.served_count; i++)
        state.served[i] =
            (struct served_span){stored->served_unix_ms[2 * i], stored->served_unix_ms[2 * i + 1]};
    return state;
}

struct lh_error *record_save(struct transaction *tx, Lh__Schedule *schedule,
                             const struct timetable_state *state)
{
    int64_t ends[2 * TIMETABLE_SPANS];
    Lh__StoredSchedule stored = LH__STORED_SCHEDULE__INIT;
    stored.schedule = schedule;
    stored.seen_unix_ms = state->seen_unix_ms;
    stored.served_unix_ms = ends;
    for (size_t i = 0; i < state->served_count; i++) {
        ends[stored.n_served_unix_ms++] = state->served[i].first_unix_ms;
        ends[stored.n_served_unix_ms++] = state->served[i].last_unix_ms;
    }
    return store_put_schedule(tx, &stored);
}
