// Turns one process's snapshots into keyframes and deltas. Pure.
#pragma once

#include "agent/collect/compact_snapshot.h"

enum {
    SEGMENT_MOST_DELTAS = 60,
    SEGMENT_MOST_WEIGHT = 4, // of its deltas, in keyframes
    SEGMENT_MOST_BODY_BYTES = 12 * LH_MIB,
};

/// Zeroed, it has seen no snapshot.
struct segment {
    struct compact_snapshot *latest; // NULL if there is none, as for most processes of a node
    size_t keyframe_bytes, delta_count, delta_bytes;
    bool is_broken; // the server lacks the latest, so the next must be a keyframe
    bool is_closed; // the next must stand alone, since the latest may be dropped
};

/// A snapshot made ready to send. It lives in an arena, and borrows the snapshot.
struct segment_step {
    const struct compact_snapshot *snapshot;
    struct compact_body body; // its new stacks are those that the snapshot before did not have
    bool is_keyframe;
};

void segment_deinit(struct segment *segment);

/// Changes nothing until the step is committed.
LH_MUST_USE struct lh_error *segment_prepare(const struct segment *segment, struct lh_arena *arena,
                                             const struct compact_snapshot *snapshot,
                                             struct segment_step *step);
LH_MUST_USE struct lh_error *segment_commit(struct segment *segment,
                                            const struct segment_step *step);

/// Starts a segment anew from the latest snapshot, and gives the body to send. It is empty if there
/// was no snapshot.
LH_MUST_USE struct lh_error *segment_restart(struct segment *segment, struct lh_arena *arena,
                                             struct lh_bytes *body);
