// Runs another program to its end, with no shell. It blocks, so not on the loop's thread.
#pragma once

#include "base/arena.h"
#include "base/error.h"

/// argv[0] is looked for in PATH. `*output` is its stdout. If it fails, the error is what it said
/// on stderr; one that outlasts the timeout is killed.
LH_MUST_USE struct lh_error *subprocess_run(struct lh_arena *arena, const char *const *argv,
                                            int64_t timeout_ms, char **output);
