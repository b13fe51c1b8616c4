// The processes and nodes that a selection means.
#pragma once

#include "server/api/api.h"
#include "server/store/processes.h"

/// That of any query that has one, since not every handler goes on to choose by it.
LH_MUST_USE struct lh_error *check_selection_of(const Lh__Query *query);

/// With `running_only`, those running at the end of the time range; if that leaves none of a pid,
/// `pid_may_have_ended` takes the last that had it. Where none runs it also takes imported ones
/// that have ended, as commands on files do. A pid on several nodes is LH_USAGE.
struct choice {
    const Lh__Selection *select;
    bool running_only, pid_may_have_ended;
    bool prefers_watched; // those that nobody meant to probe count only by pid or service
    bool with_types;      // the records of their types too
    bool needs_agent;     // so imported ones do not count
};

/// With no check of the selection, and no heed of `pid_may_have_ended` or `needs_agent`.
LH_MUST_USE struct lh_error *list_matching(struct transaction *tx, struct lh_arena *arena,
                                           struct choice choice, stored_processes *chosen);

LH_MUST_USE struct lh_error *choose_processes(struct transaction *tx, struct lh_arena *arena,
                                              struct choice choice, stored_processes *chosen);

/// The same, except that a whole fleet gives only its `most` largest processes with no probe, after
/// the others, and as many that have ended. `*left_out` counts the rest.
LH_MUST_USE struct lh_error *choose_largest(struct transaction *tx, struct lh_arena *arena,
                                            struct choice choice, int64_t most,
                                            stored_processes *chosen, int64_t *left_out);

/// Those that have an agent, with `connected` filled in.
LH_MUST_USE struct lh_error *choose_nodes(const struct asking *asking, struct transaction *tx,
                                          const Lh__Selection *select, Lh__NodesReply *chosen);

/// The same, and those that are known only from imported files.
LH_MUST_USE struct lh_error *choose_known_nodes(const struct asking *asking, struct transaction *tx,
                                                const Lh__Selection *select,
                                                Lh__NodesReply *chosen);
