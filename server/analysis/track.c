#include "server/analysis/track.h"

#include <math.h>
#include <stdlib.h>

void tracker_deinit(struct tracker *tracker)
{
    free(tracker->links.items);
    free(tracker->first_link);
    free(tracker->waiting);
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
    double cohorts = age_s / (double)at->snapshot->cohort_seconds, samples = 0;
    LH_EACH_COHORT (held, at)
        if (held.number < cohorts)
            samples += cohort_samples(at, held.cohort) * LH_MIN(cohorts - held.number, 1);
    return samples;
}

static inline void add_last_row(struct track *track, const struct subject *subject,
                                const struct lh_cursor *at)
{
    track->live_bytes += (double)at->row.live_bytes;
    track->live_count += (double)at->row.live_count;
    track->freed_samples += (double)at->row.freed_samples;
    if (!subject->cohort_count)
        return;
    LH_EACH_COHORT (held, at) {
        size_t cohort = LH_MIN((size_t)held.number, subject->cohort_count - 1);
        track->born_set |= 1U << cohort;
        track->born_bytes[cohort] += (double)held.cohort.bytes;
        track->born_samples[cohort] += cohort_samples(at, held.cohort);
    }
}

/// A track is mostly cohorts that stay 0, so only those that were used are cleared.
static void reuse(struct track *track, size_t slot, size_t snapshot_count)
{
    for (uint32_t set = track->born_set; set; set &= set - 1)
        track->born_bytes[__builtin_ctz(set)] = track->born_samples[__builtin_ctz(set)] = 0;
    track->slot = slot;
    track->bytes_per_sample = 1;
    track->first_bytes_per_sample = track->settled_samples = track->samples = 0;
    track->freed_samples = track->live_bytes = track->live_count = track->held_bytes[0] = 0;
    track->first_held = track->born_set = 0;
    if (snapshot_count > 1)
        memset(track->held_bytes, 0, snapshot_count * sizeof *track->held_bytes);
}

/// In the first and the last snapshot in which a track held anything.
struct own_samples {
    double first, last;
    size_t last_held;
};

static inline void add_row(struct tracker *tracker, struct track_link link, struct own_samples *own)
{
    const struct subject *subject = tracker->subject;
    const struct lh_snapshot *snapshot = subject->snapshots[link.snapshot];
    const struct lh_cursor at = lh_cursor_at(snapshot, link.row);
    struct track *track = &tracker->track;
    if (snapshot == subject->last)
        add_last_row(track, subject, &at);
    if (at.row.live_bytes <= at.row.inherited.bytes)
        return;
    if (own->first == 0)
        track->first_held = link.snapshot;
    if (own->last_held != link.snapshot)
        own->last = 0;
    own->last_held = link.snapshot;
    own->last += row_own_samples(snapshot, &at.row);
    if (track->first_held == link.snapshot)
        own->first = own->last;
    track->held_bytes[link.snapshot] += (double)(at.row.live_bytes - at.row.inherited.bytes);
    if (snapshot == tracker->checkpoint)
        track->settled_samples += samples_born_before(
            &at, (double)tracker->settled_cohorts * (double)subject->last->cohort_seconds);
}

const struct track *tracker_next(struct tracker *tracker)
{
    if (!tracker->waiting_count)
        return NULL;
    struct track *track = &tracker->track;
    size_t slot = tracker->waiting[--tracker->waiting_count];
    size_t snapshot_count = tracker->subject->snapshot_count;
    reuse(track, slot, snapshot_count);
    struct own_samples own = {0};
    for (uint32_t i = tracker->first_link[slot]; i; i = tracker->links.items[i].next)
        add_row(tracker, tracker->links.items[i], &own);
    tracker->first_link[slot] = 0;
    if (own.first == 0)
        return track;
    track->bytes_per_sample = track->held_bytes[own.last_held] / own.last;
    track->first_bytes_per_sample = track->held_bytes[track->first_held] / own.first;
    track->samples = own.last_held + 1 == snapshot_count ? own.last : 0;
    return track;
}

/// From the last row to the first, since each goes to the front of its chain.
static struct lh_error *chain_rows(struct tracker *tracker, uint32_t snapshot)
{
    const struct lh_snapshot *rows = tracker->subject->snapshots[snapshot];
    LH_TRY_ALLOC(LH_RESERVE(NULL, &tracker->links, rows->row_count + 1));
    const uint32_t *paths = catalog_paths_of(tracker->catalog, rows);
    const size_t *slot_of_path = tracker->slot_of_path;
    size_t link_count = LH_MAX(tracker->links.count, 1), waiting_count = tracker->waiting_count;
    for (uint32_t row = (uint32_t)rows->row_count; row--;) {
        if (paths[row] == CATALOG_OTHER_KIND)
            continue;
        size_t slot = slot_of_path ? slot_of_path[paths[row]] : paths[row];
        if (slot == TRACK_NONE)
            continue;
        lh_row_expect(rows, row);
        uint32_t next = tracker->first_link[slot];
        tracker->waiting[waiting_count] = (uint32_t)slot;
        waiting_count += !next;
        tracker->first_link[slot] = (uint32_t)link_count;
        tracker->links.items[link_count++] = (struct track_link){next, snapshot, row};
    }
    tracker->links.count = link_count;
    tracker->waiting_count = waiting_count;
    return NULL;
}

struct lh_error *tracker_follow(struct tracker *tracker, const struct subject *subject)
{
    if (!tracker->first_link)
        LH_TRY_ALLOC(tracker->first_link = calloc(tracker->slot_count + 1, sizeof(uint32_t)));
    if (!tracker->waiting)
        LH_TRY_ALLOC(tracker->waiting = calloc(tracker->slot_count + 1, sizeof(uint32_t)));
    tracker->subject = subject;
    tracker->links.count = 0;
    choose_checkpoint(tracker, subject);
    for (uint32_t snapshot = (uint32_t)subject->snapshot_count; snapshot--;)
        LH_TRY(chain_rows(tracker, snapshot));
    return NULL;
}
