// The processes with no probe, of which a fleet has millions: too many to load and then choose
// from.
#pragma once

#include "server/store/processes.h"

struct unprobed_wish {
    const Lh__Selection *select; // its labels, version and time range count
    bool running_only;           // at the end of that range
    int64_t most;                // of the running, and as many again of the ended
};

/// Appends the largest that run; then of those that ended the OOM kills and then the others, the
/// latest first. `*total` is how many match.
LH_MUST_USE struct lh_error *store_list_unprobed(struct transaction *tx, struct lh_arena *arena,
                                                 struct unprobed_wish wish, stored_processes *list,
                                                 int64_t *total);
