// What changed between two moments, by stack. Replies are in `arena` and borrow nothing.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// From the last snapshots of the processes of `before` to those of `after`.
LH_MUST_USE struct lh_error *diff_between(struct lh_arena *arena, const struct lh_fleet *before,
                                          const struct lh_fleet *after, const Lh__DiffQuery *query,
                                          Lh__DiffReply **reply);

/// From each process's first snapshot to its last, leaving out those taken after a clean exit.
LH_MUST_USE struct lh_error *diff_over_time(struct lh_arena *arena, const struct lh_fleet *fleet,
                                            const Lh__DiffQuery *query, Lh__DiffReply **reply);
