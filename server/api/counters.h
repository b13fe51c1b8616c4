// The history of counters.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_counters(const struct asking *asking,
                                             const Lh__CountersQuery *query,
                                             Lh__CountersReply **reply);
