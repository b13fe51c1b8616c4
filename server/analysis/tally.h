// Adds up chosen snapshots by call path, on two sides: what `top` and `diff` have in common.
#pragma once

#include "server/analysis/blame.h"

enum tally_side { TALLY_BEFORE, TALLY_AFTER, TALLY_SIDES };

struct tally_sum {
    int64_t bytes, count;
    bool count_unknown; // some row did not say
};

struct tally_line {
    const struct call_path *path; // NULL in the total
    struct tally_sum sides[TALLY_SIDES];
};

struct tally_source {
    const struct lh_fleet *fleet;
    const struct lh_snapshot *snapshot;
    enum tally_side side;
};

/// Zeroed but for the catalog's kind, it is empty. It borrows from the fleets.
struct tally {
    struct catalog catalog;
    struct callers callers;
    LH_VECTOR(struct tally_source) sources;
    struct tally_line *lines; // one for each path, the largest rise first
    struct tally_line total;
};

void tally_deinit(struct tally *tally);

LH_MUST_USE struct lh_error *tally_add(struct tally *tally, struct tally_source source);

/// Adds the last snapshot of every process.
LH_MUST_USE struct lh_error *tally_add_latest(struct tally *tally, const struct lh_fleet *fleet,
                                              enum tally_side side);

/// Fills `lines` and `total`.
LH_MUST_USE struct lh_error *tally_finish(struct tally *tally);

static inline int64_t tally_rise_bytes(const struct tally_line *line)
{
    return line->sides[TALLY_AFTER].bytes - line->sides[TALLY_BEFORE].bytes;
}

/// A sentence on the samples that the snapshots lost, or NULL in `note` if they lost none.
LH_MUST_USE struct lh_error *tally_loss_note(const struct tally *tally, struct lh_arena *arena,
                                             char **note);

/// Appends to a reply's notes what the probes of the later side never saw.
LH_MUST_USE struct lh_error *tally_say_blind_spots(const struct tally *tally,
                                                   struct lh_arena *arena, char ***notes,
                                                   size_t *count);
