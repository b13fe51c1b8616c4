// The triage of one process.
#pragma once

#include "server/analysis/triage/indicator.h"

/// `node` is NULL if it has no counters.
LH_MUST_USE struct lh_error *triage_process(struct lh_arena *arena,
                                            const struct lh_history *process,
                                            const struct lh_node_history *node,
                                            struct origin origin, Lh__ProcessTriage **told);
