// What the probe never saw: blocks from before an attach, and those born while sampling was off.
#pragma once

#include "proto/fleet.h"

/// Every note of a verdict that advises attaching says it with this, so a hunt can leave it out.
#define ATTACH_ADVICE "'leakhound attach'"

/// Counts of processes. Zeroed, it has none.
struct blind_spots {
    size_t processes, attached, paused, resumed;
};

/// Takes in a process by its latest snapshot.
void blind_spots_add(struct blind_spots *spots, const struct lh_snapshot *latest);

/// Appends a sentence for each kind that was found, to a reply's notes. `service` is NULL unless
/// they are for its verdict.
LH_MUST_USE struct lh_error *blind_spots_say(const struct blind_spots *spots, const char *service,
                                             struct lh_arena *arena, char ***notes, size_t *count);

/// A gap in the births would pass for a warm-up's end or a leak's onset. So this gives the process
/// as if it had been observed only for its latest unbroken stretch of sampling, with older blocks
/// as inherited. That is `process` itself if it was never off, and NULL if it was never on.
LH_MUST_USE struct lh_error *blind_spots_cut(struct lh_arena *arena,
                                             const struct lh_history *process,
                                             const struct lh_history **stretch);
