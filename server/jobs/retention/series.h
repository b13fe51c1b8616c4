// Thins the samples of counters of one process or node.
#pragma once

#include "server/jobs/retention/batch.h"

/// Adds edits until the batch is full, and moves the owner's marks past them.
LH_MUST_USE struct lh_error *series_thin(struct batch *batch, struct upkeep *owner);
