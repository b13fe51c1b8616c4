// When a runtime's collections and pauses began and ended, and which of them described the heap.
// Events come thread by thread, so only their times tell their order. Pure.
#pragma once

#include "agent/collect/dotnet/nettrace.h"
#include "base/vector.h"

struct gc_moment {
    uint32_t event, collection;
    int64_t time_ns;
};

/// Zeroed, it is empty.
struct gc_times {
    LH_VECTOR(struct gc_moment) moments;
    bool has_walk;
    int64_t walk_began_ns, walk_ended_ns;
};

/// Passes over any event of the runtime that is no beginning or end.
LH_MUST_USE struct lh_error *gc_times_take(struct lh_arena *arena, struct gc_times *times,
                                           const struct nettrace_event *event);

/// Objects were described at this time.
void gc_times_note_walk(struct gc_times *times, int64_t time_ns);

/// NULL if just one collection described the heap, and ended. Otherwise what is wrong, as a clause.
const char *gc_times_flaw(const struct gc_times *times);

/// For how long the program was stopped around that collection; -1 if the events do not say.
int64_t gc_times_pause_us(const struct gc_times *times);
