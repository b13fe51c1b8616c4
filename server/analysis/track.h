// One process's rows, turned from snapshots of every stack into the history of each. The caller
// says which paths to add up into which track.
#pragma once

#include <math.h>

#include "server/analysis/catalog.h"
#include "server/analysis/subject.h"

#define TRACK_NONE SIZE_MAX

/// Inherited blocks are left out of all but `live_bytes` and `live_count`.
struct track {
    size_t slot;
    double *held_bytes; // in each of the subject's snapshots
    /// In the last snapshot, and in the first, in which it held anything.
    double bytes_per_sample, first_bytes_per_sample;
    size_t first_held; // that first snapshot
    /// Born in the first half of the process's life, and live at the checkpoint.
    double settled_samples;
    /// The rest is of the last snapshot.
    double samples, freed_samples, live_bytes, live_count;
    uint32_t born_set; // a bit for each cohort that may be other than 0
    double born_bytes[LH_MAX_COHORTS], born_samples[LH_MAX_COHORTS];
};

/// Set the first four fields and zero the rest. It serves any number of subjects in turn.
struct tracker {
    const struct lh_fleet *fleet;
    const struct catalog *catalog;
    const size_t *slot_of_path; // or TRACK_NONE; NULL gives each path its own slot
    size_t slot_count;

    LH_VECTOR(struct track) tracks;
    /// An earlier snapshot, by which to tell whether old blocks die; NULL if none suits.
    const struct lh_snapshot *checkpoint;
    size_t settled_cohorts; // the cohorts of the last snapshot that `settled_samples` covers

    LH_VECTOR(double) held_bytes;
    size_t *track_of_slot;
    size_t tracks_ever_used;
};

/// Without the inherited ones. Where a file does not give them, they follow from what it does give.
static inline double row_own_samples(const struct lh_snapshot *snapshot, const struct lh_row *row)
{
    if (row->live_bytes <= row->inherited.bytes)
        return 0;
    if (row->samples > row->inherited.samples)
        return (double)(row->samples - row->inherited.samples);
    double samples = (double)(row->live_bytes - row->inherited.bytes) /
                     (double)LH_MAX(snapshot->sample_bytes, 1);
    return fmax(1, row->live_count ? fmin(samples, (double)row->live_count) : samples);
}

void tracker_deinit(struct tracker *tracker);

/// Replaces `tracks` by those that hold something in one of the subject's snapshots.
LH_MUST_USE struct lh_error *tracker_follow(struct tracker *tracker, const struct subject *subject);
