// `status`: is everything working, and if not, what to do.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_status(const struct asking *asking, Lh__StatusReply **reply);

/// Borrows the texts. A `what` of NULL means that there was no memory for it.
LH_MUST_USE struct lh_error *add_problem(struct lh_arena *arena, Lh__StatusReply *reply,
                                         const char *what, const char *advice);
