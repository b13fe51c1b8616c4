// Each process and node has a time for its next visit, and marks of how far its history has been
// thinned. So the work follows what has grown old since, and not the size of the store.
#pragma once

#include "server/jobs/retention/batch.h"
#include "server/jobs/retention/round.h"

struct planned_visit {
    const struct upkeep *listed;
    struct upkeep after;
    size_t first_edit, edit_count; // in the batch
    bool is_outdated;
};

/// Zeroed, it is empty.
struct visits {
    struct batch batch;
    LH_VECTOR(struct planned_visit) plans;
};

void visits_deinit(struct visits *visits);

/// Does one transaction's worth of the visits that are due. `*has_more` says whether any are left.
LH_MUST_USE struct lh_error *visits_make(struct round *round, bool of_nodes, bool *has_more);

/// Its two halves. Others may write between them: an owner that an import has added to, or that has
/// ended or come back, is left for a later visit.
LH_MUST_USE struct lh_error *visits_plan(const struct round *round, bool of_nodes,
                                         struct visits *visits, bool *has_more);
LH_MUST_USE struct lh_error *visits_carry_out(struct round *round, struct visits *visits);
