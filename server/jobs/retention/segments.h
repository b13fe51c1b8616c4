// Thins one process's snapshots, a whole segment at a time, and never the segment that its agent
// may still extend. What stays of a segment is a segment again, and replays to the same snapshots.
#pragma once

#include "server/jobs/retention/batch.h"

/// Adds edits until the batch is full, and moves the process's marks past them.
LH_MUST_USE struct lh_error *segments_thin(struct batch *batch, struct upkeep *process);
