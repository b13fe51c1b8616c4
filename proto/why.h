// What the CLI, the server and the agent agree on about `why`.
#pragma once

#include "base/clock.h"
#include "base/units.h"

enum {
    LH_WHY_USUAL_PAUSE_MS = 2 * LH_SECOND_MS,
    /// A node describes this many of the heaviest stacks, which fit in one frame of the link.
    LH_WHY_MOST_STACKS = 4096,
};

/// Rounded up, so that no pause is shown as none.
static inline struct lh_label lh_format_pause(int64_t pause_us)
{
    return lh_format_duration(pause_us / 1000 + (pause_us % 1000 > 0));
}
