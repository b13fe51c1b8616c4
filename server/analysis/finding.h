// Words a bug as a finding: its verdict, figures, evidence and caveats.
#pragma once

#include "base/units.h"
#include "server/analysis/countdown.h"

/// Fills in all but the id, the share of growth and the limit. The finding is in `arena` and
/// borrows nothing.
LH_MUST_USE struct lh_error *finding_write(struct lh_arena *arena, const struct inquiry *inquiry,
                                           const struct bug *bug, const struct extent *extent,
                                           Lh__Finding *finding);

LH_MUST_USE struct lh_error *finding_set_limit(struct lh_arena *arena, struct countdown countdown,
                                               Lh__Finding *finding);

/// A span of seconds, for a sentence.
struct lh_label finding_duration(double duration_s);
