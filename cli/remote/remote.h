// The user's server, as a command asks it.
#pragma once

#include "cli/command.h"
#include "proto/client.h"

/// Asks the server that the user's home leads to. A terminal is told of a long wait.
LH_MUST_USE struct lh_error *remote_ask(struct invocation *call, const Lh__Query *query,
                                        Lh__Answer **answer);

/// The same, with a caption for the wait.
LH_MUST_USE struct lh_error *remote_await(struct invocation *call, const char *doing,
                                          const Lh__Query *query, Lh__Answer **answer);

/// The invocation's connection to that server, which lasts until remote_disconnect.
LH_MUST_USE struct lh_error *remote_connect(struct invocation *call, struct lh_client **client);
void remote_disconnect(struct invocation *call);
