// What may be typed as an option's value, or as a command's words.
#pragma once

#include "cli/manual/topic.h"

/// `owner` is the name of the option's topic.
LH_MUST_USE struct lh_error *value_of_option(struct lh_arena *arena, const char *owner,
                                             const struct lh_option *option, struct value *value);

/// `usage` is such as "[ID | CORE]", or NULL.
struct value value_of_words(const char *usage);
