// A program's INI file. Its keys are the names in the program's table of options, so a setting is
// defined once, and an option given on the command line overrides its key.
#pragma once

#include "base/options.h"

struct lh_config_syntax {
    const struct lh_command_line *options;
    const char *section;                  // the one heading that the file may have
    const char *const *command_line_only; // names of options, ended by NULL
    /// Whether that value of a key is a secret, or has one in it. May be NULL.
    bool (*is_secret)(const char *key, const char *value);
};

/// `names` ends with a NULL, or is one.
bool lh_config_lists(const char *const *names, const char *name);

bool lh_config_is_key(const struct lh_config_syntax *syntax, const char *name);

/// Gives an option a value, which for a flag is yes or no. If `words` overrides it, the value is
/// only checked, so that its fault does not wait for another day.
LH_MUST_USE struct lh_error *lh_config_store(struct lh_arena *arena,
                                             const struct lh_command_line *table,
                                             const struct lh_words *words, size_t index, char *text,
                                             void *values);

/// Fills the fields at `values` but for the options that `words` says were given. Texts live in
/// the arena. An error in the file is LH_USAGE and names its line; a missing file is LH_NOT_FOUND.
/// `secrets` may be NULL; it gets a bit for each option of which the file has a secret.
LH_MUST_USE struct lh_error *lh_config_read(struct lh_arena *arena,
                                            const struct lh_config_syntax *syntax, const char *path,
                                            const struct lh_words *words, void *values,
                                            uint64_t *secrets);
