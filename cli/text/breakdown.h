// A finding's live bytes, divided by age, by size, and by the blamed frame's callers and callees.
// Each prints a blank line and a heading first, or nothing at all if nothing is known.
#pragma once

#include "cli/text/screen.h"
#include "proto/show.pb-c.h"

void breakdown_print_ages(const Lh__ShowReply *reply, struct screen *screen);
void breakdown_print_sizes(const Lh__ShowReply *reply, struct screen *screen);
void breakdown_print_neighbours(const Lh__ShowReply *reply, struct screen *screen);
