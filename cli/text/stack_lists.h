// Stacks ranked by what they hold, or by how that changed. The replies' notes are left to the
// caller. `most_frames` is as for stack_print.
#pragma once

#include "cli/text/screen.h"
#include "proto/query.pb-c.h"

void stack_list_print_top(const Lh__TopReply *reply, size_t most_frames, struct screen *screen);
void stack_list_print_diff(const Lh__DiffReply *reply, size_t most_frames, struct screen *screen);
