// What each process has shown of one leak: its gain in the later half of its latest watch.
#pragma once

#include "server/analysis/identity/recovery.h"

struct exposure {
    const struct lh_history *process;
    const char *release; // its version; failing that its build; NULL if neither is known
    bool has_ended, is_paused, is_away, is_lossy;
    int64_t seen_unix_ms, watched_ms;
    double span_s, gained_bytes, variance, sample_bytes;
};

/// One for each process of the fleet, in `arena`.
LH_MUST_USE struct lh_error *exposures_measure(struct lh_arena *arena,
                                               const struct leak_search *search,
                                               struct exposure **exposures);
