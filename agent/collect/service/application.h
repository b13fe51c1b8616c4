// Names the application that an interpreter or a runtime's host runs, since all such processes have
// one command. Pure.
#pragma once

#include "base/arena.h"

enum { LONGEST_SERVICE_BYTES = 127 };

/// "Shop" for the words of `dotnet /srv/Shop.dll`. A file with a name that any application's might
/// have, such as main.py, gives that of its folder; a relative path starts at `folder`.
/// NULL for any other command, and for lack of memory.
char *application_of_words(struct lh_arena *arena, const char *const *words, size_t count,
                           const char *folder);
