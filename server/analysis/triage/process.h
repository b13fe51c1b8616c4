// The triage of one process.
#pragma once

#include "server/analysis/triage/indicator.h"

/// `node` is NULL if it has no counters. `files` is NULL if the fleet came from a server, and
/// otherwise the words that name its files in the next command.
LH_MUST_USE struct lh_error *triage_process(struct lh_arena *arena,
                                            const struct lh_history *process,
                                            const struct lh_node_history *node, const char *files,
                                            Lh__ProcessTriage **told);
