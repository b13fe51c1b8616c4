// Settings from the environment. Each key has a variable, LEAKHOUND_KEY, or else LEAKHOUND_KEY_FILE
// names a file with its value. One that is empty is unset, and a list has commas between.
#pragma once

#include "base/config/program.h"

struct lh_variable_name {
    char text[64];
};

/// Empty if no variable sets that option.
struct lh_variable_name lh_variable_of(const struct lh_program *program, const char *option);

/// Copies those of this process that might be settings, each as NAME=VALUE.
LH_MUST_USE struct lh_error *lh_variables_copy(struct lh_arena *arena, lh_texts *variables);

/// Whether they set any option but these, which end with a NULL.
bool lh_variables_have_others(const struct lh_program *program, const lh_texts *variables,
                              const char *const *options);

/// Fills the fields at `values` but for the options that `words` says were given, and then adds
/// them to those. Texts live in the arena. An error names its variable.
LH_MUST_USE struct lh_error *lh_variables_read(struct lh_arena *arena,
                                               const struct lh_program *program,
                                               const lh_texts *variables, struct lh_words *words,
                                               void *values);
