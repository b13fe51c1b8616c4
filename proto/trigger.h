// What makes a trigger well formed, and what it means. The CLI, the server and the agent each
// check, as none trusts the one before.
#pragma once

#include "base/clock.h"
#include "base/units.h"
#include "proto/pb.h"

enum {
    LH_MAX_TRIGGERS = 64,
    LH_MAX_REPORTED_FIRINGS = 256, // in one report
    LH_DEFAULT_COOLDOWN_MS = LH_HOUR_MS,
    // That are listed, unless a limit is given.
    LH_FIRINGS_OF_EACH = 3,
    LH_FIRINGS_OF_ONE = 20,
};

/// LH_USAGE, in the words of `trigger add`; or LH_UNSUPPORTED for what a later release added.
LH_MUST_USE struct lh_error *lh_trigger_check(const Lh__Trigger *trigger);

/// Sets the threshold from "2G" or "60%".
LH_MUST_USE struct lh_error *lh_trigger_parse_threshold(const char *text, Lh__Trigger *trigger);

/// For a process with this memory limit. 0 if it is a share of a limit that is unknown.
int64_t lh_trigger_threshold_bytes(const Lh__Trigger *trigger, int64_t limit_bytes);

/// "private bytes rise by 10% of the limit within 5 min". NULL if there is no memory.
char *lh_trigger_describe_condition(struct lh_arena *arena, const Lh__Trigger *trigger);
