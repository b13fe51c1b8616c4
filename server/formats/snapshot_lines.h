// Snapshot lines: the open text format, one JSON object for each snapshot. See docs/formats.md.
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "proto/fleet.h"

/// Adds the snapshots of `in` to `fleet`, joining those of one process across lines and files.
/// An error names the line; the fleet is then fit only to be released.
LH_MUST_USE struct lh_error *snapshot_lines_read(FILE *in, struct lh_fleet *fleet);

/// Appends a line for every snapshot of the fleet.
LH_MUST_USE struct lh_error *snapshot_lines_write(const struct lh_fleet *fleet,
                                                  struct lh_buffer *out);
