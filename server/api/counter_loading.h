// From a selection to a fleet with counters: of every process, probed or not, and of its nodes.
#pragma once

#include "server/api/loading.h"

struct counter_plan {
    struct choice choice;
    int64_t most_samples;      // of each process and node, spread over the window
    int64_t most_in_all;       // lowers that, as far as 8, in a large fleet; 0 for never
    int64_t default_window_ms; // back from the newest sample, with no --since; 0 for all history
    int64_t most_snapshots;    // of each process that has some; 0 for none. They have only totals
    int64_t most_rows;         // lowers that, as far as 4, in a large fleet; 0 for never
    size_t most_owners;        // of processes, and of nodes: those that grew most. 0 is all
    bool counts_any_growth;    // in choosing those, not that of memory alone
};

/// A process in `loaded->fleet` has counters, but may have no snapshots. The nodes are those of the
/// chosen processes, or all that match if the selection names no service, pid or version.
LH_MUST_USE struct lh_error *load_counters(const struct asking *asking,
                                           const struct counter_plan *plan, struct loaded *loaded);
