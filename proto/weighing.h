// Stacks with what they hold, at one moment or at two: what analysis hands to the writers of files.
// It lives in an arena, and borrows stacks and snapshots from the fleets that were weighed.
#pragma once

#include "proto/fleet.h"

struct lh_weight {
    int64_t bytes, count;
};

struct lh_weighed_stack {
    const struct lh_stack *stack;
    uint32_t blame;                 // the frame to look at first
    struct lh_weight before, after; // `before` is zero outside a diff
    bool is_noise;                  // sampling alone explains the change
};

struct lh_weighing {
    const char *subject; // "shop, 4 processes"
    Lh__Kind kind;
    bool is_diff;
    bool lacks_counts;
    int64_t before_unix_ms, after_unix_ms;
    int64_t sample_bytes; // the coarsest; 1 is exact and 0 unknown
    /// The largest rise first. A diff also has those that did not change.
    LH_VECTOR(struct lh_weighed_stack) stacks;
    /// The snapshots behind the figures, as parts of the fleets. They own nothing.
    struct lh_fleet excerpts[2];
    char **notes; // what the figures lack
    size_t n_notes;
};

static inline int64_t lh_weighed_rise_bytes(const struct lh_weighed_stack *weighed)
{
    return weighed->after.bytes - weighed->before.bytes;
}

/// Adds one stack's figures to a sum of several.
static inline void lh_weighed_add(struct lh_weighed_stack *sum, const struct lh_weighed_stack *part)
{
    sum->before.bytes += part->before.bytes;
    sum->before.count += part->before.count;
    sum->after.bytes += part->after.bytes;
    sum->after.count += part->after.count;
}
