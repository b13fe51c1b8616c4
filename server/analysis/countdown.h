// How long each bug would take, by itself and at its present rate, to use up the memory that is
// left in a process's cgroup or on its node.
#pragma once

#include "server/analysis/extent.h"

struct countdown {
    double seconds; // on the first node to run out; infinity where nothing says
    const char *node;
    const struct lh_history *process; // whose limit that is
    double bytes_per_s;               // in all the processes that share it
};

/// One for each of the inquiry's bugs, in its arena.
LH_MUST_USE struct lh_error *countdowns_find(struct inquiry *inquiry, const struct extent *extents,
                                             struct countdown **countdowns);
