// The processes of one service as the verdict sees them, and the groups of like age in which
// their samples are pooled.
#pragma once

#include "server/analysis/blind_spots.h"

enum {
    SUBJECT_MAX_SNAPSHOTS = 96,
    /// What a verdict needs of each curve. A probe's cohorts double in width when all are used, so
    /// it has fewer only at first.
    LEAST_COHORTS = LH_MAX_COHORTS / 2,
    LEAST_INTERVALS = 6,
};

#define LEAST_SHARE_OF_LIFE 0.2 // a shorter rise may be one tooth of a saw

/// Ages are in seconds since the probe began to observe.
struct subject {
    const struct lh_history *process;
    const struct lh_snapshot **snapshots; // at least one, none of them final
    size_t snapshot_count;
    const struct lh_snapshot *last;
    int64_t seen_unix_ms; // later than `last` if sampling has since gone off
    double first_age_s, age_s;
    size_t cohort_count; // that its age spans; 0 if it has no cohorts
    size_t node;         // numbered from 0
    bool running;        // at the window's end; or, if no process is, among the last to run
    bool lossy;
};

/// Processes of like age, with data of like quality.
struct peers {
    const struct subject *subjects;
    size_t count;
    bool has_cohorts, lossy;
    bool exact;                      // every block was counted
    double age_s, cohort_count;      // means over the subjects
    double window_s, interval_count; // and over those that have several snapshots
};

struct service {
    const char *name;
    LH_VECTOR(struct subject) subjects;
    LH_VECTOR(struct peers) groups; // oldest first
    struct blind_spots blind_spots;
    size_t node_count;
    bool holds[LH_KIND_COUNT]; // in the last snapshots
    bool counts_frees;         // a file may not
};

/// `processes` are one service's. Those with only a final snapshot, or that never
/// sampled, are left out.
LH_MUST_USE struct lh_error *service_init(struct lh_arena *arena,
                                          const struct lh_history *const *processes, size_t count,
                                          struct service *service);

/// It borrows the subjects, which are of like quality.
struct peers peers_of(const struct subject *subjects, size_t count);

/// Over the later half of the counters, by when a cache that was filling at an attach is full.
double subject_private_bytes_per_s(const struct subject *subject);

/// Where no ends are reported: whether the newest process of its node and service took its place.
static inline bool subject_was_replaced(const struct lh_history *process, int64_t seen_unix_ms,
                                        int64_t newest_start_unix_ms)
{
    return !process->end_is_reported && newest_start_unix_ms >= seen_unix_ms &&
           newest_start_unix_ms > process->started_unix_ms;
}

static inline double snapshot_age_s(const struct lh_snapshot *snapshot)
{
    return (double)snapshot->age_ms / 1000;
}

/// The age at which a cohort ends. A file's last may end long before the snapshot.
static inline double subject_cohort_end_s(const struct subject *subject, size_t cohort)
{
    return LH_MIN((double)(cohort + 1) * (double)subject->last->cohort_seconds, subject->age_s);
}

/// The wall time at which the subject was of this age.
static inline double subject_unix_s(const struct subject *subject, double age_s)
{
    return (double)subject->last->time_unix_ms / 1000 - (subject->age_s - age_s);
}
