// Whether a quantity is still rising at the end of its curve, and whether it had a spike.
//
// Collectors, batches and daily load lift a curve and let it down again, so only its floor counts.
// A span is cut into slices, the narrowest whose lowest values form a staircase; such slices are
// wider than the curve's own rhythm, whatever that is. The staircase must be higher than the
// curve's swings explain, must gain in each third of the span, and must not end in a pause longer
// than its earlier ones. The whole curve is tried first, then ever shorter ends of it.
#pragma once

#include "server/analysis/triage/curve.h"

enum { RISE_LEAST_MARKS = 8 };

enum rise_course {
    RISE_UNKNOWN, // fewer than RISE_LEAST_MARKS
    RISE_LEVEL,
    RISE_ENDED, // it rose, and then levelled off
    RISE_STEADY,
};

struct rise {
    enum rise_course course;
    double gain;           // of a steady rise, its rate over its span
    double from_s, till_s; // of a steady or an ended rise
    double rate;           // of a steady rise, per second
    bool slowing;
    size_t slices;
};

/// A gain under `least` is not worth naming.
struct rise rise_of(struct curve curve, double least);

/// The rate of another curve's floor over the span of a steady rise, taken in the same way.
double rise_rate_along(const struct rise *rise, struct curve other);

struct spike {
    double height; // above the level just before; 0 if there is no spike
    double time_s; // of its top
    bool came_back;
};

/// The highest jump that is sudden, at least `least`, and unlike the curve's usual swings.
struct spike spike_of(struct curve curve, double least);
