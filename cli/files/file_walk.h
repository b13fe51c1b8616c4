// Visits a file, or all that is in a folder to any depth, in the order of their names.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct walked_file {
    const char *path; // valid during the visit
    bool is_named;    // it is the path that was given, not something under it
    int errnum;       // unless 0, why a folder could not be read
};

typedef struct lh_error *file_visit_fn(void *context, const struct walked_file *file);

/// Below the top it follows links to files but not to folders, which may lead anywhere.
LH_MUST_USE struct lh_error *file_walk(char *path, file_visit_fn *visit, void *context);

/// -1 unless it is a regular file that can be read. Opening a device or a pipe could have effects.
/// `path` may be NULL.
int open_regular_file(const char *path);
