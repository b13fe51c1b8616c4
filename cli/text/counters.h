// Counters as text: one process or node in full, and several as a line each.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

LH_MUST_USE struct lh_error *counters_print(struct lh_arena *arena, const Lh__CountersQuery *query,
                                            const Lh__CountersReply *reply, struct screen *screen);
