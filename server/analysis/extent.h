// How far each bug reaches: its rate, and its nodes and versions, from all of a service's
// processes.
#pragma once

#include "server/analysis/inquiry.h"
#include "server/analysis/rivals.h"

/// The time that some processes' curves cover in all, if a trend is taken from each source.
struct spans {
    double series_s, cohorts_s;
    size_t processes;
};

/// The processes of one version.
struct release {
    const char *version; // NULL where unknown
    double began_unix_s;
    double gained_bytes, watched_s;
    size_t running;
    struct spans spans;
};

/// The processes of one node.
struct place {
    const char *node; // NULL where unknown
    struct spans spans;
};

/// What a bug's stacks gained on one node.
struct place_gain {
    double bytes;
    double explained_bytes; // by the mean rates of the versions that ran there
    bool is_bystander;      // the bug is a minority's, and this node is not of it
};

struct extent {
    /// Of the running processes.
    double bytes_per_s, live_bytes, live_count, samples, freed_samples;
    double running_gained_bytes, running_watched_s;
    /// Of all of them.
    double gained_bytes, gained_samples, watched_s;
    double since_unix_s;
    double event_bytes; // what one independent event stands for
    double rate_error;  // one standard error, as a share of `bytes_per_s`
    /// By the node's number. Only what grows has gains.
    const struct place *places;
    struct place_gain *gains;
    LH_VECTOR(struct release) releases; // oldest first
    const size_t *release_of_subject;
    /// Of the processes that were running before the probe came: what they gained, and the part of
    /// it that their private bytes bear out.
    double attached_bytes, borne_out_bytes;
    struct rival rival;
};

/// For how long processes with these spans were watched in all, as the trend's rate is taken.
double extent_watched_s(const struct trend *trend, struct spans spans);

/// What one event stands for in the processes with these spans. Of a burst that all the peers have
/// at once, they get only their share.
double extent_event_bytes(const struct extent *extent, const struct bug *bug, struct spans spans);

/// The rate of one of the service's subjects, for a bug that grows. Noise may make it negative.
double extent_process_bytes_per_s(const struct extent *extent, const struct service *service,
                                  size_t subject);

/// One for each of the inquiry's bugs, in its arena.
LH_MUST_USE struct lh_error *extents_measure(struct inquiry *inquiry, struct extent **extents);
