// What a profile says: cohorts and series are each put to the test of shape.h, and each checks
// the other.
#pragma once

#include "server/analysis/shape.h"

/// Why growth is not called a leak; the graver the later.
enum doubt {
    DOUBT_NONE,
    DOUBT_THIN,    // too few events
    DOUBT_LOSSY,   // samples were lost
    DOUBT_EARLY,   // the processes are too young, or the snapshots too few
    DOUBT_BRIEF,   // it began too lately beside the processes' uptime
    DOUBT_UNEVEN,  // some part of the time gained clearly less than the rest
    DOUBT_SLOWING, // and that part is the last
};

enum course {
    COURSE_UNKNOWN, // too few samples to say
    COURSE_BOUNDED, // it holds far more than any growth explains, or its old blocks die
    COURSE_GROWING,
};

struct trend {
    enum course course;
    /// The rest is of what is growing.
    enum doubt doubt;
    double wait_s;    // for an early or brief one, until the doubt may lift
    bool from_series; // the shape's slices are of each process's window, not of its life
    bool resizing;    // its blocks grow in size, not in number
    struct shape shape;
    double own_burst_samples; // how many arrive at once in one process; may be less than one
    double rate_error;        // one standard error, as a share of the rate
    int from;                 // the slice at which the growth began
};

struct trend trend_of(const struct profile *profile, const struct profiles *profiles);

/// The samples that the profile gained, whatever their shape.
double trend_gain(const struct profile *profile, const struct peers *peers);

/// How long until these peers are old enough for a leak to be told from a cache that is filling.
/// 0 if they are; infinity if there is no telling, as from one snapshot without cohorts.
double trend_wait_s(const struct peers *peers);
