// Runs another program to its end, with no shell. It blocks, so not on the loop's thread.
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/options.h"

/// Appends a formatted argument. False if there is no memory.
LH_MUST_USE LH_PRINTF(3, 4) bool subprocess_add_word(struct lh_arena *arena, lh_texts *argv,
                                                     const char *format, ...);

/// argv[0] is looked for in PATH. `*output` is its stdout. If it fails, the error is what it said
/// on stderr; one that outlasts the timeout is killed.
LH_MUST_USE struct lh_error *subprocess_run(struct lh_arena *arena, const char *const *argv,
                                            int64_t timeout_ms, char **output);

struct subprocess_limits {
    int64_t timeout_ms;
    size_t output_bytes;
    const atomic_bool *is_abandoned; // kills it; may be NULL
};

/// The same for any output. `*wait_status` is 0 unless the error is the program's own.
LH_MUST_USE struct lh_error *subprocess_run_within(struct lh_arena *arena, const char *const *argv,
                                                   struct subprocess_limits limits,
                                                   struct lh_bytes *output, int *wait_status);
