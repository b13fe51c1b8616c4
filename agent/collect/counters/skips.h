// Reading /proc and /sys where any entry may be gone or closed to us: it is skipped, and counted.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

struct skips {
    int64_t vanished, unreadable;
};

/// Counts and frees the error. True if there is none.
bool skips_pass(struct skips *skips, struct lh_error *err);
void skips_count_errno(struct skips *skips, int errnum);

/// The file's text, or NULL.
const char *skips_read(struct skips *skips, struct lh_arena *arena, const char *path);

/// The same for a file that some kernels lack, so that its absence is not counted.
const char *skips_read_if_there(struct skips *skips, struct lh_arena *arena, const char *path);
