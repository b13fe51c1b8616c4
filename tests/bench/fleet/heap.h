// A synthetic process's heap, as the probe would sample it at its default rate. Pure.
//
// Half of the stacks hold what start-up left. The rest replace their blocks, and a few of them come
// and go. Most have a sample or two and a few have hundreds; three in ten have blocks of mixed
// sizes. The program's first stack leaks. From one snapshot to the next, 5% of the rows change.
#pragma once

#include "proto/delta.h"
#include "tests/bench/fleet/program.h"

enum {
    HEAP_STACKS = 2000,
    HEAP_PROGRAM_STACKS = HEAP_STACKS + HEAP_STACKS / 20, // a twenty-first are empty at any time
};

struct heap_plan {
    const struct program *program;
    uint64_t seed;
    int64_t first_age_ms, interval_ms;
    int64_t leak_bytes_per_hour;
};

struct heap;

LH_MUST_USE struct lh_error *heap_create(const struct heap_plan *plan, struct heap **heap);
void heap_destroy(struct heap *heap);

/// One snapshot in both of its forms. Many processes can send it, each under a time of its own.
struct heap_take {
    struct lh_bytes keyframe, delta; // the first take has no delta
    int64_t age_ms, live_bytes;
};

/// Gives the next snapshot.
LH_MUST_USE struct lh_error *heap_take(struct heap *heap, struct lh_arena *arena,
                                       struct heap_take *take);

/// That of the latest take; valid until the next.
const struct lh_snapshot *heap_snapshot(const struct heap *heap);

/// A copy of a take's body with this time, which must lie between 1972 and 2109.
LH_MUST_USE struct lh_error *heap_body_at(struct lh_arena *arena, struct lh_bytes body,
                                          int64_t time_unix_ms, struct lh_bytes *copy);

/// How far one process is into its segment.
struct heap_segment {
    size_t delta_count, delta_bytes;
};

/// Chooses between a take's two bodies by the agent's rule, and counts the choice.
bool heap_segment_wants_keyframe(struct heap_segment *segment, const struct heap_take *take);
