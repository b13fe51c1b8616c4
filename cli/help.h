// Help, made from the command table.
#pragma once

#include "cli/command.h"

/// What follows the command's name, such as "[OPTIONS] ID"; NULL if there is no memory.
const char *help_usage(struct lh_arena *arena, const struct command *command);

void help_print_overview(struct screen *screen);

LH_MUST_USE struct lh_error *
help_print_command(struct lh_arena *arena, const struct command *command, struct screen *screen);
