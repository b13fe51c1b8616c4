// Who calls a finding's blamed function and what it calls, over all of the merged stacks.
#pragma once

#include "proto/show.pb-c.h"
#include "server/analysis/show/holdings.h"

/// Fills `callers` and `callees`, with at most `limit` each unless that is 0, their totals, and
/// `elsewhere_bytes`.
LH_MUST_USE struct lh_error *neighbours_list(struct lh_arena *arena, const struct lead *lead,
                                             const struct holdings *holdings, uint32_t limit,
                                             Lh__ShowReply *reply);
