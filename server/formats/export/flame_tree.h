// The boxes of a flame graph as columns of numbers, for a page that draws them itself. Pure.
#pragma once

#include "proto/pb.h"
#include "proto/weighing.h"

/// LH_USAGE if the query's `most_boxes` is out of range.
LH_MUST_USE struct lh_error *flame_tree_check(const Lh__FlameQuery *query);

/// Of the query it takes `most_boxes` and `path`; NULL has their defaults. The reply is in `arena`,
/// and borrows only the weighing's subject and notes.
LH_MUST_USE struct lh_error *flame_tree(struct lh_arena *arena, const struct lh_weighing *weighing,
                                        const Lh__FlameQuery *query, Lh__FlameReply **reply);
