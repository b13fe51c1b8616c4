// Reading /proc and /sys where any entry may be gone or closed to us: it is skipped, and counted.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "proto/sample.h"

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

/// The number that `text` starts with, after blanks. -1 if there is none, as for "max" or NULL.
int64_t kernel_number(const char *text);

/// The number on the line that starts with `label` and a blank; -1 if there is none.
int64_t kernel_field(const char *text, const char *label);

/// A number of pages or KiB as bytes, without overflow. -1 stays -1.
int64_t kernel_times(int64_t number, int64_t unit);

/// Adds the value unless it is -1.
void sample_add_known(struct lh_sample *sample, enum lh_counter counter, int64_t value);
