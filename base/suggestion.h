// What to say of a name that is none of those there are, in the same words everywhere.
#pragma once

#include <stddef.h>

#include "base/error.h"

struct lh_suggestion {
    char text[320];
};

/// "; did you mean 'leaks'?" to end an error with, or "" if no name is much like `typed`.
struct lh_suggestion lh_suggest(const char *typed, const char *const *names, size_t count);

/// LH_USAGE, for a word that has to be one of a fixed set. It lists them all.
LH_MUST_USE struct lh_error *lh_refuse_choice(const char *typed, const char *const *names,
                                              size_t count);

/// LH_NOT_FOUND, for a `thing` such as "schedule", which `leakhound COMMAND add` makes.
LH_MUST_USE struct lh_error *lh_refuse_name(const char *thing, const char *command,
                                            const char *typed, const char *const *names,
                                            size_t count);
