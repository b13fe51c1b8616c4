// Adds up chosen snapshots by group, on two sides: what `top` and `diff` have in common.
#pragma once

#include "server/analysis/grouping.h"
#include "server/analysis/noise.h"

struct tally_amount {
    int64_t bytes, count;
    bool count_unknown; // some row did not say
};

struct tally_sum {
    struct tally_amount all, large;
    int64_t unsized_bytes; // in rows of no known size class
};

struct tally_line {
    struct group group;     // by its heaviest row; unset in the total
    int64_t heaviest_bytes; // of that row
    size_t number; // settles ties in an order that the order of the sources does not affect
    struct tally_sum sides[SIDE_COUNT];
    struct noise noise;
};

struct tally_source {
    const struct lh_fleet *fleet;
    const struct lh_history *process;
    const struct lh_snapshot *snapshot;
    enum side side;
    const struct lh_snapshot *twin; // the same process's on the other side, or NULL
};

/// Zeroed but for the settings and the catalog's kind, it is empty. It borrows from the fleets.
struct tally {
    Lh__Grouping by;
    bool takes_means;    // each side's sums are divided by its number of sources
    bool measures_noise; // fills `scale` and each line's `noise`

    struct catalog catalog;
    LH_VECTOR(struct tally_source) sources;
    size_t source_counts[SIDE_COUNT];
    struct noise_scale scale;
    LH_VECTOR(struct tally_line) lines; // the largest rise first; by size, the smallest blocks
    struct tally_line total;
};

void tally_deinit(struct tally *tally);

LH_MUST_USE struct lh_error *tally_add(struct tally *tally, struct tally_source source);

/// Adds the last snapshot of every process.
LH_MUST_USE struct lh_error *tally_add_latest(struct tally *tally, const struct lh_fleet *fleet,
                                              enum side side);

/// Fills `lines` and `total`.
LH_MUST_USE struct lh_error *tally_finish(struct tally *tally);

static inline int64_t tally_rise_bytes(const struct tally_line *line)
{
    return line->sides[SIDE_AFTER].all.bytes - line->sides[SIDE_BEFORE].all.bytes;
}

/// Appends to a reply's notes what the figures lack: lost samples, what the probes of the later
/// side never saw, and names or sizes that the grouping needs.
LH_MUST_USE struct lh_error *tally_say_gaps(const struct tally *tally, struct lh_arena *arena,
                                            char ***notes, size_t *count);
