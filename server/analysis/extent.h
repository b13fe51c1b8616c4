// How far each bug reaches: its rate, and its nodes and versions, from all of a service's
// processes.
#pragma once

#include "server/analysis/inquiry.h"

/// The time that some processes' curves cover in all, if a trend is taken from each source.
struct spans {
    double series_s, cohorts_s;
};

/// The processes of one version.
struct release {
    const char *version; // NULL where unknown
    double began_unix_s;
    double gained_bytes, watched_s;
    size_t running;
    struct spans spans;
};

struct extent {
    /// Of the running processes.
    double bytes_per_s, live_bytes, live_count, samples, freed_samples;
    double running_gained_bytes, running_watched_s;
    /// Of all of them.
    double gained_bytes, gained_samples, watched_s;
    double since_unix_s;
    size_t nodes_growing;
    LH_VECTOR(struct release) releases; // oldest first
    /// Of the processes that were running before the probe came: what they gained, and the part of
    /// it that their private bytes bear out.
    double attached_bytes, borne_out_bytes;
};

/// One for each of the inquiry's bugs, in its arena.
LH_MUST_USE struct lh_error *extents_measure(struct inquiry *inquiry, struct extent **extents);
