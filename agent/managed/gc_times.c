#include "agent/managed/gc_times.h"

enum { GC_START = 1, GC_END = 2, RESTART_END = 3, SUSPEND_BEGIN = 9 };

struct lh_error *gc_times_take(struct lh_arena *arena, struct gc_times *times,
                               const struct nettrace_event *event)
{
    bool has_number = event->id == GC_START || event->id == GC_END;
    if (!has_number && event->id != RESTART_END && event->id != SUSPEND_BEGIN)
        return NULL;
    struct lh_reader in = lh_reader_of(event->payload);
    struct gc_moment moment = {event->id, has_number ? lh_read_u32le(&in) : 0, event->time_ns};
    LH_TRY_ALLOC(LH_PUSH(arena, &times->moments, moment));
    return lh_reader_error(&in);
}

void gc_times_note_walk(struct gc_times *times, int64_t time_ns)
{
    if (!times->has_walk || time_ns < times->walk_began_ns)
        times->walk_began_ns = time_ns;
    if (!times->has_walk || time_ns > times->walk_ended_ns)
        times->walk_ended_ns = time_ns;
    times->has_walk = true;
}

/// NULL if there is none.
static const struct gc_moment *latest(const struct gc_times *times, uint32_t event, int64_t by_ns)
{
    const struct gc_moment *found = NULL;
    for (size_t i = 0; i < times->moments.count; i++) {
        const struct gc_moment *moment = &times->moments.items[i];
        if (moment->event == event && moment->time_ns <= by_ns &&
            (!found || moment->time_ns > found->time_ns))
            found = moment;
    }
    return found;
}

const char *gc_times_flaw(const struct gc_times *times)
{
    if (!times->has_walk)
        return "it has no objects";
    const struct gc_moment *start = latest(times, GC_START, times->walk_began_ns);
    if (!start)
        return "its collection has no beginning";
    if (start != latest(times, GC_START, times->walk_ended_ns))
        return "it is of more than one collection";
    for (size_t i = 0; i < times->moments.count; i++)
        if (times->moments.items[i].event == GC_END &&
            times->moments.items[i].collection == start->collection)
            return NULL;
    return "its collection has no end";
}

int64_t gc_times_pause_us(const struct gc_times *times)
{
    const struct gc_moment *began = latest(times, SUSPEND_BEGIN, times->walk_began_ns);
    uint64_t pause_ns = UINT64_MAX;
    for (size_t i = 0; times->has_walk && began && i < times->moments.count; i++) {
        const struct gc_moment *moment = &times->moments.items[i];
        if (moment->event == RESTART_END && moment->time_ns >= times->walk_ended_ns)
            pause_ns = LH_MIN(pause_ns, (uint64_t)moment->time_ns - (uint64_t)began->time_ns);
    }
    return pause_ns == UINT64_MAX ? -1 : (int64_t)(pause_ns / 1000);
}
