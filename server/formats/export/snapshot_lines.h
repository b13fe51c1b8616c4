// Snapshot lines: the open text format, one JSON object for each snapshot. See docs/formats.md.
#pragma once

#include "base/buffer.h"
#include "proto/fleet.h"

/// Appends a line for every snapshot of the fleet.
LH_MUST_USE struct lh_error *snapshot_lines_write(const struct lh_fleet *fleet,
                                                  struct lh_buffer *out);
