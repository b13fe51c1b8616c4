// `snapshot`: has the agents take snapshots now, and answers once they are stored.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_snapshot(const struct asking *asking,
                                             const Lh__SnapshotQuery *query,
                                             Lh__SnapshotReply **reply);
