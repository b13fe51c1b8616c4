// From a command line to an exit status.
#pragma once

#include <stdio.h>

/// Runs the command that argv[1] names. Results go to `out`; all else, errors included, to `err`.
int dispatch(int argc, char **argv, FILE *out, FILE *err);
