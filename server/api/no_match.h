// What to tell a person whose selection matches nothing, or nothing that an agent reports now.
#pragma once

#include "server/api/choice.h"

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
