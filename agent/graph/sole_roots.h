// What would be lost without a span of roots. A variable is many roots, and where it ends is not
// known here, so dominators cannot tell. Each block counts for the span from the least root that
// reaches it to the greatest, if those are of one family.
#pragma once

#include "agent/graph/holdings.h"

/// Fills `holdings->retained`.
LH_MUST_USE struct lh_error *
sole_roots_describe(struct lh_arena *arena, const struct heap_graph *heap, Lh__Holdings *holdings);
