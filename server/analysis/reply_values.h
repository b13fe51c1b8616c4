// Figures and texts on their way into a reply, which borrows nothing.
#pragma once

#include <math.h>

#include "base/arena.h"

/// Rounds, and holds a figure to what a reply can carry. Sums over a fleet are doubles, since those
/// of files could overflow.
static inline int64_t whole(double value)
{
    return isnan(value) ? 0 : llround(fmax(-0x1p60, fmin(value, 0x1p60)));
}

/// NULL stays NULL. False if there is no memory.
LH_MUST_USE static inline bool copy_text(struct lh_arena *arena, const char *text, char **copy)
{
    *copy = text ? lh_arena_strdup(arena, text) : NULL;
    return *copy || !text;
}
