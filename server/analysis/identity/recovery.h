// Whether a known leak is still there, in the processes that run now.
//
// A verdict cannot say so: its window may hold days of a version that is gone, and it is silent
// both where a leak has stopped and where too little was watched. So this compares what the leak's
// stacks gained in the later half of each process's watch with what the leak would have left.
#pragma once

#include "proto/findings.pb-c.h"
#include "server/analysis/identity/sighting.h"
#include "server/analysis/identity/stack_index.h"

enum leak_sight {
    SIGHT_GONE,      // no process that could have it runs
    SIGHT_AWAY,      // those that could are on nodes that are not connected
    SIGHT_UNSAMPLED, // or are not being sampled
    SIGHT_TOO_EARLY, // it does not show, but might not have yet
    SIGHT_GROWING,
    SIGHT_CLEAR, // it would have shown, and has not
};

struct recovery {
    enum leak_sight sight;
    bool has_old_release; // one that had the leak, or cannot be told from one, is being watched
    const char *release, *version; // of the best-watched other release; NULL where unknown
    const char *node;              // one that is away
};

/// One leak, and the service's processes in which to look for it.
struct leak_search {
    const struct lh_fleet *fleet;
    const bool *is_away;        // for each process: its node is not connected
    const Lh__Finding *finding; // as last judged a leak
    /// The service's findings. A stack that reaches one of their blamed functions first is theirs.
    const Lh__Finding *const *rivals;
    size_t rival_count;
    struct stack_index *index; // shared by all searches of the fleet
};

/// The texts of `recovery` are the fleet's or the arena's.
LH_MUST_USE struct lh_error *recovery_judge(struct lh_arena *arena,
                                            const struct leak_search *search,
                                            const Lh__LeakProfile *profile,
                                            struct recovery *recovery);

/// From a fleet in which the finding is a leak. `before` is what was learnt earlier, or NULL.
LH_MUST_USE struct lh_error *recovery_learn(struct lh_arena *arena,
                                            const struct leak_search *search, double event_bytes,
                                            const Lh__LeakProfile *before,
                                            Lh__LeakProfile **profile);

/// Unless it is there. The oldest makes room.
LH_MUST_USE struct lh_error *profile_add_release(struct lh_arena *arena, Lh__LeakProfile *profile,
                                                 const char *release);
