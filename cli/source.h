// Where answers come from: the user's server, or files.
#pragma once

#include "cli/command.h"
#include "cli/remote/query.h"
#include "proto/client.h"
#include "proto/fleet.h"

/// Asks the server that the user's home leads to. A terminal is told of a long wait.
LH_MUST_USE struct lh_error *source_ask(struct invocation *call, const Lh__Query *query,
                                        Lh__Answer **answer);

/// The same, with a caption for the wait.
LH_MUST_USE struct lh_error *source_await(struct invocation *call, const char *doing,
                                          const Lh__Query *query, Lh__Answer **answer);

/// The invocation's connection to that server, which lasts until source_disconnect.
LH_MUST_USE struct lh_error *source_connect(struct invocation *call, struct lh_client **client);
void source_disconnect(struct invocation *call);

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
