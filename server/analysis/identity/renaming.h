// A tracked finding keeps the frames that it was last seen with, and is looked for by their names.
// When symbols arrive late, the same addresses have other names, and it would seem to have stopped.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// A copy of `finding` with the frames that the fleet now has for its addresses, or NULL if those
/// say no more than its own.
LH_MUST_USE struct lh_error *finding_renamed(struct lh_arena *arena, const struct lh_fleet *fleet,
                                             const Lh__Finding *finding,
                                             const Lh__Finding **renamed);
