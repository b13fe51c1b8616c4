// `status`: is everything working, and if not, what to do.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_status(const struct asking *asking, Lh__StatusReply **reply);
