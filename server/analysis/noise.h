// How much of a difference between two sides is down to sampling. See docs/top-and-diff.md.
#pragma once

#include "proto/fleet.h"

enum side { SIDE_BEFORE, SIDE_AFTER, SIDE_COUNT };

/// How the sides of one comparison were measured.
struct noise_scale {
    double sample_bytes[SIDE_COUNT]; // the mean gap; 1 is exact and 0 unknown
    double divisor[SIDE_COUNT];      // of a side's sums: its processes for a mean, otherwise 1
};

/// The samples of some rows that only one side has. Zeroed, there are none.
struct noise {
    /// [s][t] is the variance of side s's blocks, had they been sampled as side t was.
    double variance[SIDE_COUNT][SIDE_COUNT];
    double missable_bytes; // the largest block that a side may have missed, after its divisor
    bool is_unknown;       // some row did not say how many samples it has
};

/// One snapshot's part in a comparison.
struct noise_source {
    const struct lh_snapshot *snapshot;
    enum side side;
    /// The same process's snapshot on the other side, with plain rows, or NULL. What lives in both
    /// cancels.
    const struct lh_snapshot *twin;
    bool counts_frees; // the later of the two does
    double kin;        // how many processes of this side may have inherited the same samples
};

/// Adds a row of the source's snapshot.
void noise_add_row(struct noise *noise, const struct noise_scale *scale,
                   const struct noise_source *source, const struct lh_row *row);

void noise_add(struct noise *sum, const struct noise *part);

/// The largest difference that sampling alone explains; 0 if both sides are exact.
double noise_margin_bytes(const struct noise *noise, const struct noise_scale *scale);

/// A file need not count frees, and then its zeros mean nothing.
bool noise_counts_frees(const struct lh_snapshot *snapshot);

/// Whether it has ages or frees to tell which samples another snapshot of its process shares.
bool noise_shows_survivors(const struct lh_snapshot *snapshot, bool counts_frees);
