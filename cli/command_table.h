// Every command, in the order and under the headings that the help lists them.
#pragma once

#include "cli/command.h"

struct command_entry {
    const char *heading; // on the first command of each group
    const struct command *command;
};

/// Ends with an entry that has no command.
extern const struct command_entry command_table[];

/// The error is LH_USAGE, and suggests a command that is spelled much alike.
LH_MUST_USE struct lh_error *command_table_find(const char *name, const struct command **command);
