// The indicators by which a process is judged, and the cause and first limit that they point to.
#pragma once

#include "server/analysis/triage/forecast.h"
#include "server/analysis/triage/split.h"

enum vital {
    VITAL_PRIVATE,
    VITAL_THREADS,
    VITAL_STACKS,
    VITAL_UNJOINED, // joinable threads that the probe saw, running or not
    VITAL_FILES,
    VITAL_LIVE_HEAP,
    VITAL_LIVE_MMAP,
    VITAL_LIVE_MANAGED,
    VITAL_MANAGED_HEAP, // by the runtime's counters
    VITAL_PAGED_POOL,
    VITAL_NONPAGED_POOL,
    VITAL_MAPPINGS,
    VITAL_VIRTUAL,
    VITAL_COUNT,
};

struct vitals {
    struct indicator indicators[VITAL_COUNT];
    struct forecast first_limit;
    const struct indicator *memory; // whose gain `split` divides; NULL if no memory grows
    struct split split;
    struct managed_heap managed;
    struct managed_fall fall;
};

/// `node` may be NULL.
void vitals_read(struct chart *chart, const struct lh_node_history *node, struct vitals *vitals);

/// The first of the indicators that count threads or their stacks which rises; or NULL.
const struct indicator *vitals_rising_threads(const struct vitals *vitals);
