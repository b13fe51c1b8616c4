// The files that a command's words stand for.
#pragma once

#include <stdint.h>

#include "base/options.h"

struct listed_file {
    const char *path;  // "-" is stdin
    bool is_in_folder; // nobody named it, so it may be anything
    int64_t bytes;     // 0 where unknown
};

typedef LH_VECTOR(struct listed_file) file_list;

/// A folder gives its files and those of its subfolders by name, with 9 before 10. Hidden names
/// and links to folders are left out. Any other word stays as it is, even if nothing has its name.
LH_MUST_USE struct lh_error *files_list(struct lh_arena *arena, char *const *words, size_t count,
                                        file_list *files);

/// The first file that follows one with a higher number, as in a shell's order 9 follows 89; NULL
/// if there is none.
const struct listed_file *files_find_shell_order(const file_list *files);
