// The processes and nodes that a selection means, and what to tell a person when there are none.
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

/// If all that matches was imported, so that no agent can act on it, says so. Otherwise NULL.
LH_MUST_USE struct lh_error *explain_imported(const struct asking *asking, struct transaction *tx,
                                              const Lh__Selection *select, char **explanation);

/// Adds a question to `*note` if the selection's service seems to be misspelt.
LH_MUST_USE struct lh_error *suggest_service(struct transaction *tx, struct lh_arena *arena,
                                             const Lh__Selection *select, char **note);

/// For a command that found nothing to act on: the explanation of an import in place of `err`, or
/// `err` with the service that may have been meant. It takes a transaction of its own.
LH_MUST_USE struct lh_error *improve_refusal(const struct asking *asking,
                                             const Lh__Selection *select, struct lh_error *err);

/// Why no process was chosen, and what to do next.
LH_MUST_USE struct lh_error *explain_no_process(const struct asking *asking, struct transaction *tx,
                                                const Lh__Selection *select, char **explanation);

/// A warning that some of these are known only as their agents last saw them; or NULL.
LH_MUST_USE struct lh_error *explain_absent_nodes(const struct asking *asking,
                                                  const stored_processes *chosen, char **warning);
