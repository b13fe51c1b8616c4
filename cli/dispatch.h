// From a command line to an exit status.
#pragma once

#include <stdio.h>

#include "cli/command.h"

/// Runs the command that argv[1] names. Results go to `out`; all else, errors included, to `err`.
int dispatch(int argc, char **argv, FILE *out, FILE *err);

/// Parses and runs the command or group that `call` names. argv[0] is its name.
LH_MUST_USE struct lh_error *dispatch_command(struct invocation *call, int argc, char **argv);
