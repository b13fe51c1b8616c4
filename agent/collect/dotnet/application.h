// Names the application that the `dotnet` host runs, since all such processes have one command.
#pragma once

#include <sys/types.h>

#include "base/arena.h"

/// "Shop" for the words of `dotnet /srv/Shop.dll`. NULL for any other command, and for lack
/// of memory. Pure.
char *application_of_words(struct lh_arena *arena, const char *const *words, size_t count);

/// The same for a process, which is looked into only if `command` is the host's.
char *application_of_process(struct lh_arena *arena, pid_t pid, const char *command);
