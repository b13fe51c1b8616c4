// A program's INI file. Its keys are the names in the program's table of options, so a setting is
// defined once, and an option given on the command line overrides its key.
#pragma once

#include "base/options.h"

struct lh_config_syntax {
    const struct lh_command_line *options;
    const char *section;                  // the one heading that the file may have
    const char *const *command_line_only; // names of options, ended by NULL
};

/// The file to read: `given`, or else for root `system_path` if it exists, or else NULL.
const char *lh_config_choose(const char *given, const char *system_path);

/// Fills the fields at `values` but for the options that `words` says were given. Texts live in
/// the arena. An error in the file is LH_USAGE and names its line; a missing file is LH_NOT_FOUND.
LH_MUST_USE struct lh_error *lh_config_read(struct lh_arena *arena,
                                            const struct lh_config_syntax *syntax, const char *path,
                                            const struct lh_words *words, void *values);
