// The evidence on one call path, pooled over a group of peers. It is counted in samples, and
// profiles add up, so that any set of paths can be judged as one.
#pragma once

#include "server/analysis/track.h"

enum { CURVE_SLICES = 32 };

/// A running total at the ends of equal slices of time.
struct curve {
    float at[CURVE_SLICES + 1];
};

/// Compares the gains of neighbouring intervals, to tell how many samples arrive at once.
struct roughness {
    double squared_differences, sums, pairs;
};

struct growth {
    struct curve by_age;  // over each process's own span
    struct curve by_wall; // over the group's span of wall time
    struct roughness roughness;
};

struct profile {
    /// The survivors in the last snapshots, by birth, from the end of the first cohort.
    struct growth born;
    /// The change in live bytes from each process's first snapshot, in samples of its mean weight.
    struct growth net;
    /// The survivors again, over the span and in the unit of `net.by_age`.
    struct curve kept;
    struct roughness late_roughness; // of `net`, without the first quarter of the steps
    double step_squares, step_sizes; // of the changes between snapshots
    double drop_squares;             // of those that were downward
    double rises, falls;             // of whole processes, from first snapshot to last
    double swelling;                 // the part of the rises that came of blocks growing in size
    double settled_deaths;           // of old blocks, since the checkpoints
    double held, mean_held;          // in the last snapshots, and on average
    double peak_bytes;               // the most that one process held
    double gained_bytes;             // `born` in bytes, or without cohorts `rises`
    double clump_samples; // in a pool of thin paths, the least that an event is taken to be
};

struct profiles {
    const struct peers *peers;
    struct profile **of_path; // NULL where the peers held nothing
    /// The mean share of a process's life over which `settled_deaths` were counted.
    double deaths_span;
};

/// Two threads share the paths, so each sum is taken in the same order as on one.
LH_MUST_USE struct lh_error *profiles_gather(struct lh_arena *arena, const struct catalog *catalog,
                                             const struct peers *peers, bool uses_two_threads,
                                             struct profiles *profiles);

void profile_add(struct profile *sum, const struct profile *part);

/// Takes in the gains of two neighbouring intervals.
void roughness_add(struct roughness *roughness, double earlier, double later);
