// What queries say of history that is not there: thinned, cut by the cap, or left out by agents.
#pragma once

#include "server/api/api.h"

/// Sets the reply's `history`, and adds any problems.
LH_MUST_USE struct lh_error *describe_history(struct transaction *tx, struct lh_arena *arena,
                                              Lh__StatusReply *reply);

/// A note of the short-lived processes that the selection lacks; NULL if there are none.
LH_MUST_USE struct lh_error *explain_left_out(struct transaction *tx, struct lh_arena *arena,
                                              const Lh__Selection *select, char **note);
