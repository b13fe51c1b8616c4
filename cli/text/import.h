// What `import` stored, and what to run on it.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

/// Lists at most `limit` snapshots, and as many owners of counters; 0 is all.
LH_MUST_USE struct lh_error *import_print(struct lh_arena *arena, const Lh__ImportReply *reply,
                                          size_t limit, struct screen *screen);
