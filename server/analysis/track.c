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

/// A file may give only a cohort's bytes. Its samples are then taken to be of the row's mean
/// weight.
static inline double cohort_samples(const struct lh_cursor *at, struct lh_cohort born)
{
    if (born.samples || !born.bytes)
        return (double)born.samples;
    return (double)born.bytes * row_own_samples(at->snapshot, &at->row) /
           (double)LH_MAX(at->row.live_bytes - at->row.inherited.bytes, 1);
}

static inline double samples_born_before(const struct lh_cursor *at, double age_s)
{
    struct lh_held_cohorts held;
    lh_cursor_held_cohorts(at, &held);
    double cohorts = age_s / (double)at->snapshot->cohort_seconds, samples = 0;
    for (size_t i = 0; i < held.count && held.numbers[i] < cohorts; i++)
        samples += cohort_samples(at, held.cohorts[i]) * LH_MIN(cohorts - held.numbers[i], 1);
    return samples;
}

static void add_last_row(struct track *track, const struct subject *subject,
                         const struct lh_cursor *at)
{
    track->live_bytes += (double)at->row.live_bytes;
    track->live_count += (double)at->row.live_count;
    track->freed_samples += (double)at->row.freed_samples;
    if (!subject->cohort_count)
        return;
    struct lh_held_cohorts held;
    lh_cursor_held_cohorts(at, &held);
    for (size_t i = 0; i < held.count; i++) {
        size_t cohort = LH_MIN((size_t)held.numbers[i], subject->cohort_count - 1);
        track->born_set |= 1U << cohort;
        track->born_bytes[cohort] += (double)held.cohorts[i].bytes;
        track->born_samples[cohort] += cohort_samples(at, held.cohorts[i]);
    }
}

static void add_row(struct tracker *tracker, size_t number, const struct subject *subject,
                    size_t at, const struct lh_cursor *cursor)
{
    const struct lh_snapshot *snapshot = cursor->snapshot;
    const struct lh_row *row = &cursor->row;
    struct track *track = &tracker->tracks.items[number];
    if (snapshot == subject->last)
        add_last_row(track, subject, cursor);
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
        track->settled_samples += samples_born_before(
            cursor, (double)tracker->settled_cohorts * (double)subject->last->cohort_seconds);
}

/// A track is mostly cohorts that stay 0, so only those that were used are cleared.
static void reuse(struct track *track, size_t slot)
{
    for (uint32_t set = track->born_set; set; set &= set - 1)
        track->born_bytes[__builtin_ctz(set)] = track->born_samples[__builtin_ctz(set)] = 0;
    memset(track, 0, offsetof(struct track, born_bytes));
    track->slot = slot;
    track->bytes_per_sample = 1;
}

static struct lh_error *find_track(struct tracker *tracker, size_t slot, size_t snapshot_count,
                                   size_t *number)
{
    *number = tracker->track_of_slot[slot];
    if (*number < tracker->tracks.count && tracker->tracks.items[*number].slot == slot)
        return NULL;
    *number = tracker->track_of_slot[slot] = tracker->tracks.count;
    LH_TRY_ALLOC(LH_RESERVE(NULL, &tracker->held_bytes, snapshot_count) &&
                 LH_RESERVE(NULL, &tracker->tracks, 1));
    struct track *track = &tracker->tracks.items[tracker->tracks.count++];
    if (*number == tracker->tracks_ever_used) {
        *track = (struct track){0};
        tracker->tracks_ever_used++;
    }
    reuse(track, slot);
    double *held_bytes = tracker->held_bytes.items + tracker->held_bytes.count;
    held_bytes[0] = 0;
    if (snapshot_count > 1)
        memset(held_bytes, 0, snapshot_count * sizeof *held_bytes);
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
        LH_EACH_ROW (cursor, subject->snapshots[at]) {
            const struct lh_row *row = &cursor.row;
            if (row->kind != tracker->catalog->kind)
                continue;
            size_t path = catalog_path_of(tracker->catalog, tracker->fleet, row), number;
            size_t slot = tracker->slot_of_path ? tracker->slot_of_path[path] : path;
            if (slot == TRACK_NONE)
                continue;
            LH_TRY(find_track(tracker, slot, subject->snapshot_count, &number));
            add_row(tracker, number, subject, at, &cursor);
        }
    for (size_t i = 0; i < tracker->tracks.count; i++) {
        struct track *track = &tracker->tracks.items[i];
        track->held_bytes = tracker->held_bytes.items + i * subject->snapshot_count;
        if (track->held_bytes[subject->snapshot_count - 1] == 0)
            track->samples = 0;
    }
    return NULL;
}
