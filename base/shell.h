// Words of the commands that are printed for a person to paste.
#pragma once

#include "base/arena.h"

/// `text` itself, or a copy in quotes if a shell needs them. NULL if there is no memory.
const char *lh_shell_word(struct lh_arena *arena, const char *text);
