// Files as a command's source in place of a server: read, and narrowed by its selection.
#pragma once

#include "cli/command.h"
#include "proto/fleet.h"

/// LH_USAGE if stdin is named twice: the second reading would find it empty.
LH_MUST_USE struct lh_error *source_check_paths(char *const *paths, size_t count);

/// Fills an empty `fleet` with what the command's selection picks from the files; "-" is stdin.
/// Files with no snapshot at all are an error. A selection that picks none only gets a note.
/// If they hold managed types and no heap, that becomes the invocation's default kind.
LH_MUST_USE struct lh_error *source_read(struct invocation *call, char *const *paths, size_t count,
                                         struct lh_fleet *fleet);

/// The same for the invocation's words, with the processes that have counters and no snapshot.
LH_MUST_USE struct lh_error *source_read_counters(struct invocation *call, struct lh_fleet *fleet);

/// Unless --all was given, leaves out ended processes if some run, and then sets `*note`.
LH_MUST_USE struct lh_error *source_prefer_running(struct invocation *call, struct lh_fleet *fleet,
                                                   char **note);
