// After an attach, a cache that turns over slowly swaps unseen blocks for seen ones, and grows in
// the samples just as a leak does. Only private bytes tell them apart, and one rise in them can pay
// for one growth only. So the stacks that grow are rivals for it: a stack wins if no set of stacks
// without it adds up to the rise nearly as well as the best set with it.
#pragma once

#include "server/analysis/subject.h"

/// Attached processes whose private bytes rise, and those in which they rise far less. A cache
/// seems to grow in both, which sets it apart even from a leak of the same rate.
enum { RIVAL_SIDES = 2 };

enum standing {
    STANDING_NEEDED,   // the rise cannot be explained without it, or it has no rival
    STANDING_UNCLEAR,  // the rise is explained about as well with it as without
    STANDING_NEEDLESS, // the rise is explained clearly better without it
};

struct rival {
    double seen_bytes[RIVAL_SIDES]; // gained under the probe; both 0 if it does not take part
    double error;                   // one standard error, as a share
    enum standing standing;
    bool is_behind; // the best set leaves it out, by however little
};

/// How much a process's private bytes rose under the probe; NaN if its counters do not say.
double rivals_private_rise(const struct subject *subject);

/// Sets each one's standing.
void rivals_settle(struct rival *const *rivals, size_t count,
                   const double private_rise_bytes[RIVAL_SIDES]);
