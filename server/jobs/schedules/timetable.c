#include "server/jobs/schedules/timetable.h"

#define LATE_AFTER_MS (5 * LH_MINUTE_MS)

static int64_t slot_after(const struct timetable *timetable, int64_t unix_ms)
{
    return cron_next(&timetable->cron, &timetable->zone, unix_ms);
}

/// By halving, since a step of the clock may pass millions of slots. `slot_ms` is one up to now.
static int64_t latest_slot(const struct timetable *timetable, int64_t slot_ms, int64_t now_ms)
{
    for (int64_t bound_ms = now_ms; slot_ms < bound_ms;) {
        int64_t middle_ms = slot_ms + (bound_ms - slot_ms) / 2;
        int64_t later_ms = slot_after(timetable, middle_ms);
        if (later_ms <= now_ms && later_ms > middle_ms)
            slot_ms = later_ms;
        else
            bound_ms = middle_ms;
    }
    return slot_ms;
}

static const struct served_span *span_of(const struct timetable_state *state, int64_t slot_ms)
{
    for (size_t i = 0; i < state->served_count; i++)
        if (state->served[i].first_unix_ms <= slot_ms && slot_ms <= state->served[i].last_unix_ms)
            return &state->served[i];
    return NULL;
}

static void mark_served(const struct timetable *timetable, struct timetable_state *state,
                        int64_t slot_ms)
{
    struct served_span span = {slot_ms, slot_ms};
    size_t place = 0;
    while (place < state->served_count &&
           slot_after(timetable, state->served[place].last_unix_ms) != slot_ms)
        place++;
    if (place < state->served_count)
        span.first_unix_ms =
            LH_MAX(state->served[place].first_unix_ms, slot_ms - TIMETABLE_MEMORY_MS);
    else if (place < TIMETABLE_SPANS)
        state->served_count++;
    else
        place--;
    memmove(state->served + 1, state->served, place * sizeof span);
    state->served[0] = span;
}

struct timetable_step timetable_advance(const struct timetable *timetable,
                                        struct timetable_state *state, int64_t now_unix_ms)
{
    int64_t first_ms = slot_after(timetable, state->seen_unix_ms);
    struct timetable_step step = {.is_changed =
                                      now_unix_ms < state->seen_unix_ms || first_ms <= now_unix_ms};
    if (step.is_changed)
        state->seen_unix_ms = now_unix_ms;
    if (first_ms > now_unix_ms)
        return step;
    step.due_unix_ms = latest_slot(timetable, first_ms, now_unix_ms);
    step.starts_run = !span_of(state, step.due_unix_ms);
    step.is_late = step.starts_run && now_unix_ms - first_ms > LATE_AFTER_MS;
    if (step.starts_run)
        mark_served(timetable, state, step.due_unix_ms);
    return step;
}

int64_t timetable_next(const struct timetable *timetable, const struct timetable_state *state)
{
    int64_t slot_ms = slot_after(timetable, state->seen_unix_ms);
    for (size_t i = 0; i < state->served_count; i++) {
        const struct served_span *span = span_of(state, slot_ms);
        if (span)
            slot_ms = slot_after(timetable, span->last_unix_ms);
    }
    return slot_ms;
}
