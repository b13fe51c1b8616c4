#include "server/analysis/triage/curve.h"

#include <math.h>

#include "base/vector.h"

double curve_last(struct curve curve)
{
    return curve.count ? curve.marks[curve.count - 1].value : 0;
}

double curve_duration_s(struct curve curve)
{
    return curve.count ? curve.marks[curve.count - 1].time_s - curve.marks[0].time_s : 0;
}

struct curve curve_before(struct curve curve, double time_s)
{
    size_t low = 0, high = curve.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (curve.marks[middle].time_s < time_s)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct curve){curve.marks, low};
}

struct curve curve_from(struct curve curve, double time_s)
{
    size_t skipped = curve_before(curve, time_s).count;
    return skipped ? (struct curve){curve.marks + skipped, curve.count - skipped} : curve;
}

double curve_at(struct curve curve, double time_s)
{
    size_t next = curve_before(curve, time_s).count;
    if (next == curve.count)
        return curve_last(curve);
    if (!next)
        return curve.marks[0].value;
    struct mark a = curve.marks[next - 1], b = curve.marks[next];
    return a.value + (b.value - a.value) * (time_s - a.time_s) / (b.time_s - a.time_s);
}

static struct mark extreme(struct curve curve, double direction)
{
    struct mark found = curve.marks[0];
    for (size_t i = 1; i < curve.count; i++)
        if (direction * curve.marks[i].value >= direction * found.value)
            found = curve.marks[i];
    return found;
}

struct mark curve_lowest(struct curve curve)
{
    return extreme(curve, -1);
}

struct mark curve_highest(struct curve curve)
{
    return extreme(curve, 1);
}

double curve_deepest_fall(struct curve curve)
{
    double peak = -INFINITY, fall = 0;
    for (size_t i = 0; i < curve.count; i++) {
        peak = LH_MAX(peak, curve.marks[i].value);
        fall = LH_MAX(fall, peak - curve.marks[i].value);
    }
    return fall;
}

double median_of(double *values, size_t count)
{
    lh_sort_doubles(values, count);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

/// The index of the i-th of the marks that are looked at, among `count`.
static size_t spread(size_t i, size_t count)
{
    return count <= CURVE_MOST_SORTED ? i : i * (count - 1) / (CURVE_MOST_SORTED - 1);
}

double curve_median(struct curve curve)
{
    double values[CURVE_MOST_SORTED];
    size_t count = LH_MIN(curve.count, (size_t)CURVE_MOST_SORTED);
    for (size_t i = 0; i < count; i++)
        values[i] = curve.marks[spread(i, curve.count)].value;
    return median_of(values, count);
}

double curve_slope(struct curve curve)
{
    double slopes[CURVE_MOST_SORTED * (CURVE_MOST_SORTED - 1) / 2];
    size_t count = LH_MIN(curve.count, (size_t)CURVE_MOST_SORTED), pairs = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            struct mark a = curve.marks[spread(j, curve.count)];
            struct mark b = curve.marks[spread(i, curve.count)];
            slopes[pairs++] = (b.value - a.value) / (b.time_s - a.time_s);
        }
    }
    return median_of(slopes, pairs);
}

double curve_usual_interval_s(struct curve curve)
{
    double intervals[CURVE_MOST_SORTED];
    size_t gaps = curve.count ? curve.count - 1 : 0;
    size_t count = LH_MIN(gaps, (size_t)CURVE_MOST_SORTED);
    for (size_t i = 0; i < count; i++) {
        const struct mark *mark = &curve.marks[spread(i, gaps)];
        intervals[i] = mark[1].time_s - mark[0].time_s;
    }
    return median_of(intervals, count);
}
