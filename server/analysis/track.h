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
    /// In the last snapshot, and in the first, in which it held anything.
    double bytes_per_sample, first_bytes_per_sample;
    size_t first_held; // that first snapshot
    /// Born in the first half of the process's life, and live at the checkpoint.
    double settled_samples;
    /// The rest is of the last snapshot.
    double samples, freed_samples, live_bytes, live_count;
    uint32_t born_set; // a bit for each cohort that may be other than 0
    double born_bytes[LH_MAX_COHORTS], born_samples[LH_MAX_COHORTS];
    double held_bytes[SUBJECT_MAX_SNAPSHOTS]; // in each of the subject's snapshots
};

/// One of a slot's rows.
struct track_link {
    uint32_t next; // an index into the links; 0 ends the chain
    uint32_t snapshot, row;
};

/// Set the first three fields and zero the rest. It serves any number of subjects in turn.
/// It chains each slot's rows and then builds one track at a time, since all of a process's tracks
/// at once would not fit a core's cache.
struct tracker {
    const struct catalog *catalog;
    const size_t *slot_of_path; // or TRACK_NONE; NULL gives each path its own slot
    size_t slot_count;

    const struct subject *subject;
    /// An earlier snapshot, by which to tell whether old blocks die; NULL if none suits.
    const struct lh_snapshot *checkpoint;
    size_t settled_cohorts; // the cohorts of the last snapshot that `settled_samples` covers

    LH_VECTOR(struct track_link) links;
    uint32_t *first_link; // by slot
    uint32_t *waiting;    // the slots whose tracks are still to come, the next one last
    size_t waiting_count;
    struct track track;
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

/// Begins on a subject, whose snapshots the catalog has. Take all its tracks before the next.
LH_MUST_USE struct lh_error *tracker_follow(struct tracker *tracker, const struct subject *subject);

/// The slot of a track that comes soon, so that what it adds to can be fetched; or any other.
static inline size_t tracker_slot_ahead(const struct tracker *tracker)
{
    enum { AHEAD = 4 };
    return tracker->waiting[LH_MAX(tracker->waiting_count, (size_t)AHEAD) - AHEAD];
}

/// The next that has a row in one of the subject's snapshots, or NULL. Valid until the next call.
const struct track *tracker_next(struct tracker *tracker);
