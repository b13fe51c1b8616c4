// What is live now, by stack, function, module or size.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// Adds up the last snapshot of every process of `fleet`; choosing them is the caller's job.
/// Stacks with the same names are one. The reply is in `arena` and borrows nothing.
LH_MUST_USE struct lh_error *top_compute(struct lh_arena *arena, const struct lh_fleet *fleet,
                                         const Lh__TopQuery *query, Lh__TopReply **reply);
