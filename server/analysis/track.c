#include "server/analysis/track.h"

#include <math.h>
#include <stdlib.h>

void tracker_deinit(struct tracker *tracker)
{
    free(tracker->tracks.items);
    free(tracker->held_bytes.items);
    free(tracker->track_of_slot);
}

/// The snapshot nearest to three quarters of the subject's life, when blocks from its first half
/// are already old.
static void choose_checkpoint(struct tracker *tracker, const struct subject *subject)
{
    tracker->checkpoint = NULL;
    tracker->settled_cohorts = subject->cohort_count / 2;
    double nearest_s = INFINITY;
    for (size_t i = 0; subject->cohort_count && i + 1 < subject->snapshot_count; i++) {
        const struct lh_snapshot *snapshot = subject->snapshots[i];
        double age_s = snapshot_age_s(snapshot), off_s = fabs(age_s - 0.75 * subject->age_s);
        if (snapshot->cohort_seconds > 0 && age_s >= 0.6 * subject->age_s && off_s < nearest_s) {
            tracker->checkpoint = snapshot;
            nearest_s = off_s;
        }
    }
}

double row_own_samples(const struct lh_snapshot *snapshot, const struct lh_row *row)
{
    if (row->live_bytes <= row->inherited.bytes)
        return 0;
    if (row->samples > row->inherited.samples)
        return (double)(row->samples - row->inherited.samples);
    double samples = (double)(row->live_bytes - row->inherited.bytes) /
                     (double)LH_MAX(snapshot->sample_bytes, 1);
    return fmax(1, row->live_count ? fmin(samples, (double)row->live_count) : samples);
}

/// A file may give only a cohort's bytes. Its samples are then taken to be of the row's mean
/// weight.
static double cohort_samples(const struct lh_snapshot *snapshot, const struct lh_row *row,
                             size_t cohort)
{
    const struct lh_cohort *born = &row->cohorts[cohort];
    if (born->samples || !born->bytes)
        return (double)born->samples;
    return (double)born->bytes * row_own_samples(snapshot, row) /
           (double)LH_MAX(row->live_bytes - row->inherited.bytes, 1);
}

static double samples_born_before(const struct lh_snapshot *snapshot, const struct lh_row *row,
                                  double age_s)
{
    double cohorts = age_s / (double)snapshot->cohort_seconds, samples = 0;
    for (size_t i = 0; i < row->cohort_count && (double)i < cohorts; i++)
        samples += cohort_samples(snapshot, row, i) * LH_MIN(cohorts - (double)i, 1);
    return samples;
}

static void add_last_row(struct track *track, const struct subject *subject,
                         const struct lh_row *row)
{
    track->live_bytes += (double)row->live_bytes;
    track->live_count += (double)row->live_count;
    track->freed_samples += (double)row->freed_samples;
    for (size_t i = 0; subject->cohort_count && i < row->cohort_count; i++) {
        size_t cohort = LH_MIN(i, subject->cohort_count - 1);
        track->born_bytes[cohort] += (double)row->cohorts[i].bytes;
        track->born_samples[cohort] += cohort_samples(subject->last, row, i);
    }
}

static void add_row(struct tracker *tracker, size_t number, const struct subject *subject,
                    size_t at, const struct lh_row *row)
{
    const struct lh_snapshot *snapshot = subject->snapshots[at];
    struct track *track = &tracker->tracks.items[number];
    if (snapshot == subject->last)
        add_last_row(track, subject, row);
    if (row->live_bytes <= row->inherited.bytes)
        return;
    double *held_bytes = &tracker->held_bytes.items[number * subject->snapshot_count + at];
    if (*held_bytes == 0)
        track->samples = 0;
    *held_bytes += (double)(row->live_bytes - row->inherited.bytes);
    track->samples += row_own_samples(snapshot, row);
    track->bytes_per_sample = *held_bytes / track->samples;
    if (track->first_bytes_per_sample == 0 || track->first_held == at) {
        track->first_held = at;
        track->first_bytes_per_sample = track->bytes_per_sample;
    }
    if (snapshot == tracker->checkpoint)
        track->settled_samples += samples_born_before(snapshot, row,
                                                      (double)tracker->settled_cohorts *
                                                          (double)subject->last->cohort_seconds);
}

static struct lh_error *find_track(struct tracker *tracker, size_t slot, size_t snapshot_count,
                                   size_t *number)
{
    *number = tracker->track_of_slot[slot];
    if (*number < tracker->tracks.count && tracker->tracks.items[*number].slot == slot)
        return NULL;
    *number = tracker->track_of_slot[slot] = tracker->tracks.count;
    LH_TRY_ALLOC(LH_RESERVE(NULL, &tracker->held_bytes, snapshot_count));
    LH_TRY_ALLOC(
        LH_PUSH(NULL, &tracker->tracks, (struct track){.slot = slot, .bytes_per_sample = 1}));
    memset(tracker->held_bytes.items + tracker->held_bytes.count, 0,
           snapshot_count * sizeof(double));
    tracker->held_bytes.count += snapshot_count;
    return NULL;
}

struct lh_error *tracker_follow(struct tracker *tracker, const struct subject *subject)
{
    if (!tracker->track_of_slot)
        LH_TRY_ALLOC(tracker->track_of_slot = calloc(tracker->slot_count + 1, sizeof(size_t)));
    tracker->tracks.count = tracker->held_bytes.count = 0;
    choose_checkpoint(tracker, subject);
    for (size_t at = 0; at < subject->snapshot_count; at++)
        for (size_t i = 0; i < subject->snapshots[at]->row_count; i++) {
            const struct lh_row *row = &subject->snapshots[at]->rows[i];
            if (row->kind != tracker->catalog->kind)
                continue;
            size_t path = catalog_path_of(tracker->catalog, tracker->fleet, row), number;
            size_t slot = tracker->slot_of_path ? tracker->slot_of_path[path] : path;
            if (slot == TRACK_NONE)
                continue;
            LH_TRY(find_track(tracker, slot, subject->snapshot_count, &number));
            add_row(tracker, number, subject, at, row);
        }
    for (size_t i = 0; i < tracker->tracks.count; i++) {
        struct track *track = &tracker->tracks.items[i];
        track->held_bytes = tracker->held_bytes.items + i * subject->snapshot_count;
        if (track->held_bytes[subject->snapshot_count - 1] == 0)
            track->samples = 0;
    }
    return NULL;
}
