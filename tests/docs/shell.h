// Just enough of a shell's grammar to find the commands in an example.
#pragma once

#include "base/options.h"
#include "tests/support/check.h"

typedef LH_VECTOR(lh_texts) shell_commands;

/// Every simple command, those within $(...) too: its words without their quotes, and without
/// assignments in front or redirections. A substitution stays in its word as "$".
shell_commands shell_split(const char *script);
