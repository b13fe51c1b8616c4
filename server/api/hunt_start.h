// `hunt start`: checks that there is something to hunt and room for the hunt, and stores it.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_hunt_start(const struct asking *asking,
                                               const Lh__HuntStartQuery *query,
                                               Lh__HuntStartReply **reply);
