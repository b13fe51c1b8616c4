// A fleet's counters as the reply to `counters`.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// The reply copies what it needs of the fleet.
LH_MUST_USE struct lh_error *counter_list_make(struct lh_arena *arena, const struct lh_fleet *fleet,
                                               const Lh__CountersQuery *query,
                                               Lh__CountersReply **reply);
