// Chooses the snapshots that make two versions comparable. Caches fill and leaks grow with uptime,
// so both are taken at the same age.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"
#include "server/analysis/noise.h"

struct version_member {
    const struct lh_history *process;
    const struct lh_snapshot *snapshot;
};

struct version_side {
    const char *version;
    LH_VECTOR(struct version_member) members;
    size_t left_out; // processes of this version that are no members
    int64_t mean_age_ms;
};

struct version_pair {
    struct version_side sides[SIDE_COUNT]; // if one has no members, nothing can be compared
    int64_t age_ms;                        // that was aimed for; it follows from the last snapshots
    bool ages_match;                       // otherwise each process gave the nearest that it has
};

/// Looks for the query's versions in `from` and `to`, which may be one fleet, and borrows from
/// them. A version that several services have is LH_USAGE.
LH_MUST_USE struct lh_error *versions_match(struct lh_arena *arena, const struct lh_fleet *from,
                                            const struct lh_fleet *to, const Lh__DiffQuery *query,
                                            struct version_pair *pair);
