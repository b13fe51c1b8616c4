// Where answers come from: the user's server, or files.
#pragma once

#include "cli/command.h"
#include "cli/remote/query.h"
#include "proto/client.h"
#include "proto/fleet.h"

/// Asks the server that the user's home leads to.
LH_MUST_USE struct lh_error *source_ask(struct lh_arena *arena, const Lh__Query *query,
                                        Lh__Answer **answer);

/// The same server, for several queries.
LH_MUST_USE struct lh_error *source_connect(struct lh_arena *arena, struct lh_client **client);

/// LH_USAGE if stdin is named twice: the second reading would find it empty.
LH_MUST_USE struct lh_error *source_check_paths(char *const *paths, size_t count);

/// Fills an empty `fleet` with what the command's selection picks from the files; "-" is stdin.
/// Files with no snapshot at all are an error. A selection that picks none only gets a note.
/// If they hold managed types and no heap, that becomes the invocation's default kind.
LH_MUST_USE struct lh_error *source_read(struct invocation *call, char *const *paths, size_t count,
                                         struct lh_fleet *fleet);

/// The same for the invocation's words, with the processes that have counters and no snapshot.
LH_MUST_USE struct lh_error *source_read_counters(struct invocation *call, struct lh_fleet *fleet);
