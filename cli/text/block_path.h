// Runs of like blocks, as on a path from a root or in a cycle.
#pragma once

#include "cli/text/screen.h"
#include "cli/text/short_name.h"
#include "proto/why.pb-c.h"

/// Without its template arguments where those make it long.
struct short_name block_path_type(const char *type, bool is_shared);

/// A line for each step, with its source line. A path has arrows.
void block_path_print(Lh__WhyStep *const *steps, size_t count, bool is_path, struct screen *screen);

/// Adds the path to the current line, in few words. Further lines start at column `indent`.
void block_path_flow(Lh__WhyStep *const *steps, size_t count, int indent, struct screen *screen);
