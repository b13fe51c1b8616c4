// `snapshot`: has the agents take snapshots now, and answers once they are stored.
#pragma once

#include "server/api/gaps.h"

LH_MUST_USE struct lh_error *answer_snapshot(const struct asking *asking,
                                             const Lh__SnapshotQuery *query,
                                             Lh__SnapshotReply **reply);

/// Has the selection's nodes sample their counters, and waits until those are stored. The notes
/// name the nodes that did not.
LH_MUST_USE struct lh_error *sample_counters_now(const struct asking *asking,
                                                 const Lh__Selection *select, note_list *notes);
