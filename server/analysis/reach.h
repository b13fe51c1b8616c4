// Where a growing bug does and does not occur. A node or version is clear of it only if it was
// watched for long enough that the bug would have shown.
#pragma once

#include "proto/pb.h"
#include "server/analysis/extent.h"

/// Fills in the finding's nodes and versions, and moves its `since` up to the first version.
LH_MUST_USE struct lh_error *reach_write(struct lh_arena *arena, const struct service *service,
                                         const struct bug *bug, const struct extent *extent,
                                         Lh__Finding *finding);

/// Whether the bug occurs on each node, by the node's number.
void reach_presences(const struct bug *bug, const struct extent *extent, size_t node_count,
                     Lh__Presence *presences);

/// The running processes are clear of the bug, or no version that runs has shown it.
bool reach_has_ended(const struct extent *extent);
