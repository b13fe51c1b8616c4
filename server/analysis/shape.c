#include "server/analysis/shape.h"

#include <math.h>

enum { QUARTERS = 4, SCATTER_PARTS = 8 };

#define SETTLED_SHARE 0.1 // of the gain, in the poorer half, when growth is bounded
#define EVEN_RATIO 0.4    // load may bring a leak's poorest quarter down to this of the others
#define FAINT_RATIO 0.16  // a part that gains less than this of the others has next to nothing
#define TAPER_RATIO 0.6   // of an end quarter to the one two along, where growth dies away
#define SHORTFALL_P_VALUE 0.002
#define FALSE_DISCOVERY_RATE 0.05

/// The binomial tail by its signed root deviance, which takes fractional and huge counts alike.
double shape_chance_of_at_least(double count, double total, double share)
{
    double rest = total - count, deviance = 0;
    if (count > 0)
        deviance += 2 * count * log(count / (total * share));
    if (rest > 0)
        deviance += 2 * rest * log(rest / (total * (1 - share)));
    return erfc(copysign(sqrt(fmax(deviance, 0) / 2), count - total * share)) / 2;
}

/// Whether chance cannot explain so few `events` beside `others`, which had `times` as long.
static bool is_fewer(double events, double others, double times)
{
    return shape_chance_of_at_least(others, events + others, times / (1 + times)) <
           SHORTFALL_P_VALUE;
}

/// Whether the rate of `events` is under `ratio` of the others', and not by chance.
static bool falls_short(double events, double others, double times, double ratio)
{
    return events * times < ratio * others && is_fewer(events, others, times);
}

/// A warm-up's births thin out towards one end, and a cache's survivors towards the other.
/// `end` to `far` are the quarters in order; the last may be swollen by something else.
static bool tapers(double end, double next, double third, double far)
{
    return end < TAPER_RATIO * third && is_fewer(end + next, third + far, 1);
}

/// A cache that has just filled shows in the last slices well before a whole quarter is empty.
static bool has_stalled(const struct curve *curve, int quarter, double usual_events,
                        double event_samples, double slack_samples)
{
    for (int slices = quarter / 2; slices >= 2; slices /= 2) {
        double gain = curve->at[CURVE_SLICES] - curve->at[CURVE_SLICES - slices] + slack_samples;
        if (falls_short(gain / event_samples, 3 * usual_events, 3.0 * quarter / slices,
                        FAINT_RATIO))
            return true;
    }
    return false;
}

struct shape shape_of(const struct curve *curve, int from, double event_samples,
                      double slack_samples)
{
    int quarter = (CURVE_SLICES - from) / QUARTERS;
    double events[QUARTERS], sorted[QUARTERS];
    for (int i = 0; i < QUARTERS; i++) {
        double gain = curve->at[from + (i + 1) * quarter] - curve->at[from + i * quarter];
        sorted[i] = events[i] = fmax(gain, 0) / event_samples;
    }
    lh_sort_doubles(sorted, QUARTERS);
    double least = sorted[0], middle = (events[1] + events[2]) / 2;
    double swollen = 1.25 * middle + 3 * sqrt(middle);
    struct shape shape = {.p_value = 1,
                          .event_samples = event_samples,
                          .slowing = events[3] == least,
                          .least_gain = least * event_samples,
                          .usual_gain = sorted[1] * event_samples,
                          .steady_from = from + (events[0] > swollen ? quarter : 0),
                          .steady_to = CURVE_SLICES - (events[3] > swollen ? quarter : 0)};
    if (sorted[1] <= 0)
        return shape;

    // A stack may also warm up or be busy. Capping the rich quarters leaves the floor under that.
    double capped[QUARTERS];
    for (int i = 0; i < QUARTERS; i++)
        shape.events += capped[i] = fmin(events[i], 2 * sorted[1] + fmin(sorted[1], 2));
    double poorer_half = fmin(capped[0] + capped[1], capped[2] + capped[3]);
    shape.p_value = shape_chance_of_at_least(poorer_half, shape.events, SETTLED_SHARE);
    double others = shape.events - least, faint = FAINT_RATIO * others / 3;
    if (fmin(events[0], events[3]) < faint)
        return shape;
    double slack = slack_samples / event_samples;
    bool slows = tapers(events[3] + slack, events[2], events[1], events[0]) ||
                 has_stalled(curve, quarter, sorted[1], event_samples, slack_samples);
    bool uneven = slows || least < faint || falls_short(least + slack, others, 3, EVEN_RATIO) ||
                  tapers(events[0] + slack, events[1], events[2], events[3]);
    shape.slowing |= slows;
    shape.form = uneven ? SHAPE_UNEVEN : SHAPE_EVEN;
    return shape;
}

/// The larger of what the count of events implies and what the parts' scatter shows, which also
/// takes in load, steps and the blocks that come and go.
double shape_rate_error(const struct shape *shape, const struct curve *curve)
{
    const float *at = curve->at + shape->steady_from;
    int slices = shape->steady_to - shape->steady_from, parts = LH_MIN(slices, SCATTER_PARTS);
    double gain = at[slices] - at[0], squares = 0;
    if (gain <= 0)
        return 1;
    for (int i = 0; i < parts; i++) {
        int from = i * slices / parts, to = (i + 1) * slices / parts;
        double off = at[to] - at[from] - gain * (to - from) / slices;
        squares += off * off;
    }
    return sqrt(fmax(squares * parts / (parts - 1), gain * shape->event_samples)) / gain;
}

/// For Poisson counts the ratio is 1, give or take the root of 3 over the pairs.
double shape_rough_samples(const struct roughness *roughness)
{
    if (roughness->pairs == 0)
        return 0;
    return roughness->squared_differences / roughness->sums - 2 * sqrt(3 / roughness->pairs);
}

double shape_own_burst_samples(const struct growth *growth)
{
    return shape_rough_samples(&growth->roughness);
}

double shape_burst_samples(const struct growth *growth)
{
    struct roughness wall = {0};
    const float *at = growth->by_wall.at;
    for (int i = 1; i < CURVE_SLICES; i++)
        roughness_add(&wall, at[i] - at[i - 1], at[i + 1] - at[i]);
    return fmax(shape_own_burst_samples(growth), shape_rough_samples(&wall));
}

double shape_discovery_cutoff(double *p_values, size_t count, size_t test_count)
{
    lh_sort_doubles(p_values, count);
    for (size_t rank = count; rank > 0; rank--)
        if (p_values[rank - 1] * (double)test_count <= FALSE_DISCOVERY_RATE * (double)rank)
            return p_values[rank - 1];
    return -1;
}
