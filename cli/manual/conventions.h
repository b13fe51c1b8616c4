// What holds for all commands, for leakhound(1) and the head of docs/commands.md.
#pragma once

#include "cli/manual/topic.h"

extern const char conventions_description[];

/// Ends with one that has no heading.
extern const struct section conventions[];
