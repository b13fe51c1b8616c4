// A finding over time: on each node, on the mean node that does and does not show it, and in each
// version.
#pragma once

#include "server/analysis/show/trace.h"

/// Lists at most `limit` nodes, unless that is 0. The timeline is in `arena` and borrows nothing.
LH_MUST_USE struct lh_error *timeline_draw(struct lh_arena *arena, const struct lead *lead,
                                           uint32_t limit, Lh__Timeline **timeline);
