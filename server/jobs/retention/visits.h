// Each process and node has a time for its next visit, and marks of how far its history has been
// thinned. So the work follows what has grown old since, and not the size of the store.
#pragma once

#include "server/jobs/retention/round.h"

/// Does one transaction's worth of the visits that are due. `*has_more` says whether any are left.
LH_MUST_USE struct lh_error *visits_make(struct round *round, bool of_nodes, bool *has_more);
