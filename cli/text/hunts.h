// Hunts as text: the list, and the report of one.
#pragma once

#include "base/arena.h"
#include "cli/text/screen.h"
#include "proto/hunt.pb-c.h"

/// What a hunt that has just started is going to do.
void hunts_print_plan(const Lh__Hunt *hunt, struct screen *screen);

LH_MUST_USE struct lh_error *
hunts_print_list(struct lh_arena *arena, const Lh__HuntListReply *reply, struct screen *screen);

/// Lists at most `limit` processes, those that went wrong first; 0 is all.
LH_MUST_USE struct lh_error *hunts_print_report(struct lh_arena *arena,
                                                const Lh__HuntReport *report, size_t limit,
                                                struct screen *screen);
