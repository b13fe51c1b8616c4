// Stacks ranked by what they hold, or by how that changed. The replies' notes are left to the
// caller. `most_frames` is as for stack_print.
#pragma once

#include "base/arena.h"
#include "cli/text/screen.h"
#include "proto/query.pb-c.h"

void stack_list_print_top(const Lh__TopReply *reply, size_t most_frames, struct screen *screen);
void stack_list_print_diff(const Lh__DiffReply *reply, size_t most_frames, struct screen *screen);

/// For replies by function, module or size: one line for each.
LH_MUST_USE struct lh_error *
stack_list_tabulate_top(struct lh_arena *arena, const Lh__TopReply *reply, struct screen *screen);
LH_MUST_USE struct lh_error *
stack_list_tabulate_diff(struct lh_arena *arena, const Lh__DiffReply *reply, struct screen *screen);
