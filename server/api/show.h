// One finding's evidence.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_show(const struct asking *asking, const Lh__ShowQuery *query,
                                         Lh__ShowReply **reply);
