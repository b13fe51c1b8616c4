// A file of mode 0600 that gets its name only once it is whole, and never takes another's place.
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct new_file {
    const char *path, *folder;
    const char *what; // "a backup"
    int fd;
    char *passing_name; // only where the file system cannot do without one
};

#define NEW_FILE(file_path, file_what)                                                             \
    ((struct new_file){.path = (file_path), .folder = ".", .what = (file_what), .fd = -1})

/// Leaves nothing behind, unless it was published.
void new_file_deinit(struct new_file *file);

LH_MUST_USE struct lh_error *new_file_open(struct lh_arena *arena, struct new_file *file);
LH_MUST_USE struct lh_error *new_file_publish(struct new_file *file);
