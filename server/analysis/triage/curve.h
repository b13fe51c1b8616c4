// One quantity over time, and the plain measurements that triage takes of it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct mark {
    double time_s, value;
};

/// Times rise strictly. Zeroed, it is a quantity that nobody measured.
struct curve {
    const struct mark *marks;
    size_t count;
};

/// 0 if it is empty.
double curve_last(struct curve curve);
double curve_duration_s(struct curve curve);

/// The part from `time_s` on, and the part before it.
struct curve curve_from(struct curve curve, double time_s);
struct curve curve_before(struct curve curve, double time_s);

/// On the line between its neighbours, or the nearest value beyond the ends. 0 if it is empty.
double curve_at(struct curve curve, double time_s);

/// Of a curve that is not empty; the latest of equals.
struct mark curve_lowest(struct curve curve);
struct mark curve_highest(struct curve curve);

/// The deepest fall from a mark to a later one.
double curve_deepest_fall(struct curve curve);

/// These three look at no more than CURVE_MOST_SORTED marks, evenly spread, and give 0 if there are
/// too few. The slope, per second, is the median over all pairs of marks (Theil and Sen), which
/// neither a spike nor a burst at one end can tilt.
enum { CURVE_MOST_SORTED = 32 };
double curve_median(struct curve curve);
double curve_slope(struct curve curve);
double curve_usual_interval_s(struct curve curve);

/// Reorders the values. 0 if there are none.
double median_of(double *values, size_t count);
