// Applies a selection to a fleet read from files, as the store does to its own.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// Drops the processes and nodes that do not match, and what is outside the time range.
/// A pid that matches on several nodes is LH_USAGE.
LH_MUST_USE struct lh_error *selection_apply(const Lh__Selection *select, struct lh_fleet *fleet);

/// Drops the processes that have ended, unless all have, as in the file of a finished run. Where a
/// file reports no ends, a process has ended if its node went on to a later one of its service.
/// `*dropped` is their number.
LH_MUST_USE struct lh_error *selection_prefer_running(struct lh_fleet *fleet, size_t *dropped);

/// Whether it has managed types and no heap, which makes those the default kind.
bool selection_has_only_types(const struct lh_fleet *fleet);
