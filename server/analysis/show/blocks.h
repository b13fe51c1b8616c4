// A finding's live blocks, by age and by size.
#pragma once

#include "proto/show.pb-c.h"
#include "server/analysis/show/holdings.h"

/// Fills `ages` and `unknown_age_bytes`.
LH_MUST_USE struct lh_error *blocks_by_age(struct lh_arena *arena, const struct holdings *holdings,
                                           Lh__ShowReply *reply);

/// Fills `sizes`.
LH_MUST_USE struct lh_error *blocks_by_size(struct lh_arena *arena, const struct holdings *holdings,
                                            Lh__ShowReply *reply);
