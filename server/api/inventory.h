// What the fleet consists of: `nodes` and `ps`.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_nodes(const struct asking *asking, const Lh__NodesQuery *query,
                                          Lh__NodesReply **reply);

LH_MUST_USE struct lh_error *answer_ps(const struct asking *asking, const Lh__PsQuery *query,
                                       Lh__PsReply **reply);
