#include "server/analysis/triage/rise.h"

#include <math.h>

#include "base/macros.h"

enum {
    MOST_SLICES = 16,
    LEAST_SLICES = 4,
    LEAST_MARKS_OF_A_MEDIAN = 7,
    LEAST_MARKS_OF_AN_END = 12, // several ends are tried, so each needs more than the whole does
};

struct slices {
    struct curve each[MOST_SLICES];
    struct mark floors[MOST_SLICES];
    size_t count;
};

/// The time between a mark and the one before counts for at most this, so that an outage does not
/// squeeze what was seen into a few slices.
static double seen_s(struct curve curve, size_t i)
{
    double gap_s = curve.marks[i].time_s - curve.marks[i - 1].time_s;
    return LH_MIN(gap_s, curve_duration_s(curve) / MOST_SLICES);
}

/// Into slices of equal time. False if one would be empty.
static bool cut(struct curve curve, size_t count, struct slices *slices)
{
    double total_s = 0, passed_s = 0;
    for (size_t i = 1; i < curve.count; i++)
        total_s += seen_s(curve, i);
    *slices = (struct slices){.count = count};
    for (size_t i = 0; i < curve.count; i++) {
        passed_s += i ? seen_s(curve, i) : 0;
        size_t at = total_s > 0 ? (size_t)(passed_s / total_s * (double)count) : 0;
        struct curve *slice = &slices->each[LH_MIN(at, count - 1)];
        if (!slice->count++)
            slice->marks = &curve.marks[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (!slices->each[i].count)
            return false;
        slices->floors[i] = curve_lowest(slices->each[i]);
    }
    return true;
}

/// Into as many slices as have two marks each, on average.
static bool cut_finely(struct curve curve, struct slices *slices)
{
    for (size_t count = LH_MIN(curve.count / 2, (size_t)MOST_SLICES); count >= 2; count--)
        if (cut(curve, count, slices))
            return true;
    return false;
}

/// How far the curve usually falls within a slice.
static double usual_fall(const struct slices *slices)
{
    double falls[MOST_SLICES];
    for (size_t i = 0; i < slices->count; i++)
        falls[i] = curve_deepest_fall(slices->each[i]);
    return median_of(falls, slices->count);
}

/// How far the curve falls of itself, quickly or slowly, leaving lone spikes aside.
static double swing_of(struct curve curve)
{
    struct slices slices;
    if (!cut_finely(curve, &slices))
        return curve_deepest_fall(curve);
    // A slice of a few marks has no median to speak of, so it borrows from its neighbours.
    struct mark middles[MOST_SLICES];
    for (size_t i = 0; i < slices.count; i++) {
        struct curve around = slices.each[i];
        if (around.count < LEAST_MARKS_OF_A_MEDIAN && i && i + 1 < slices.count)
            around =
                (struct curve){slices.each[i - 1].marks,
                               slices.each[i - 1].count + around.count + slices.each[i + 1].count};
        middles[i] = (struct mark){(double)i, curve_median(around)};
    }
    return curve_deepest_fall((struct curve){middles, slices.count}) + usual_fall(&slices);
}

static double gain_between(const struct slices *slices, size_t from, size_t to)
{
    return slices->floors[to].value - slices->floors[from].value;
}

static double gain_of(const struct slices *slices)
{
    return gain_between(slices, 0, slices->count - 1);
}

/// The fewer the slices, the likelier a staircase is by chance, so the higher it must be.
static bool find_staircase(struct curve span, double least, struct slices *slices)
{
    static const size_t counts[] = {MOST_SLICES, 12, 8, 6, LEAST_SLICES};
    double swing = NAN;
    for (size_t i = 0; i < LH_COUNT(counts); i++) {
        if (span.count < 2 * counts[i] || !cut(span, counts[i], slices))
            continue;
        double gain = gain_of(slices);
        double fall = curve_deepest_fall((struct curve){slices->floors, slices->count});
        if (gain < least || fall > gain / 10)
            continue;
        swing = isnan(swing) ? swing_of(span) : swing;
        if (gain >= swing * LEAST_SLICES / (double)counts[i])
            return true;
    }
    return false;
}

static double gain_of_third(const struct slices *slices, int third)
{
    struct mark steps[MOST_SLICES];
    for (size_t i = 0; i < slices->count; i++)
        steps[i] = (struct mark){(double)i, slices->floors[i].value};
    struct curve staircase = {steps, slices->count};
    double width = curve_duration_s(staircase) / 3;
    return curve_at(staircase, (third + 1) * width) - curve_at(staircase, third * width);
}

static bool is_spread(const struct slices *slices)
{
    double gain = gain_of(slices);
    for (size_t i = 1; i < slices->count; i++)
        if (gain_between(slices, i - 1, i) > 0.6 * gain)
            return false;
    for (int third = 0; third < 3; third++)
        if (gain_of_third(slices, third) < gain / 8)
            return false;
    return true;
}

/// The most steps ending at `end` that together gain under a quarter of the mean, and of which the
/// first is slow itself.
static size_t pause_before(const struct slices *slices, size_t end)
{
    double slow = gain_of(slices) / (double)(slices->count - 1) / 4;
    for (size_t from = 0; from < end; from++)
        if (gain_between(slices, from, from + 1) < slow &&
            gain_between(slices, from, end) < slow * (double)(end - from))
            return end - from;
    return 0;
}

/// Growth by steps pauses all the time, so the last pause is measured by the earlier ones.
static bool has_stalled(const struct slices *slices)
{
    size_t last = slices->count - 1, pause = pause_before(slices, last), longest = 0;
    for (size_t end = 1; end + pause <= last; end++)
        longest = LH_MAX(longest, pause_before(slices, end));
    return pause >= 2 && pause > longest + 1;
}

/// The floor of the last slice is at its start, and says nothing of a collapse within it.
static bool has_collapsed(const struct slices *slices)
{
    const struct curve *last = &slices->each[slices->count - 1];
    return curve_median(last[0]) < curve_median(last[-1]) - gain_of(slices) / 4;
}

static bool is_under_way(const struct slices *slices)
{
    return is_spread(slices) && !has_stalled(slices) && !has_collapsed(slices);
}

/// The top that the curve reached more than once.
static double usual_top(struct curve curve)
{
    struct slices slices;
    if (!cut_finely(curve, &slices))
        return curve_highest(curve).value;
    double first = -INFINITY, second = -INFINITY;
    for (size_t i = 0; i < slices.count; i++) {
        double top = curve_highest(slices.each[i]).value;
        second = LH_MAX(second, LH_MIN(first, top));
        first = LH_MAX(first, top);
    }
    return second;
}

/// A rise in the last half or less may be one more morning, or the tail of a warm-up.
static bool is_news(struct curve curve, struct curve span, const struct slices *slices)
{
    double from_s = span.marks[0].time_s, span_s = curve_duration_s(span);
    struct curve past = curve_before(curve, from_s);
    if (!past.count || span_s > 0.6 * curve_duration_s(curve))
        return true;
    double gain = gain_of(slices);
    if (slices->floors[slices->count - 1].value - usual_top(past) < gain / 2 ||
        gain < swing_of(past))
        return false;
    if (curve_slope(curve_from(past, from_s - span_s)) < 1.2 * curve_slope(span))
        return true;
    // Only over a long span does a warm-up's tail bend enough to be told from a straight line.
    return span_s > 0.4 * curve_duration_s(curve) &&
           gain_of_third(slices, 2) > 0.6 * gain_of_third(slices, 0);
}

/// The first slice may hold a start-up, and a rise may begin some way into its span.
static struct curve settled_floors(const struct slices *slices)
{
    size_t skipped = slices->count / 4;
    return (struct curve){slices->floors + skipped, slices->count - skipped};
}

static struct rise steady_rise(struct curve span, const struct slices *slices)
{
    double rate = curve_slope(settled_floors(slices));
    double span_s = curve_duration_s(span);
    if (rate <= 0)
        rate = gain_of(slices) / span_s;
    struct mark last = slices->floors[slices->count - 1];
    double till_s = span.marks[span.count - 1].time_s;
    double began_s = last.time_s - gain_of(slices) / rate;
    double from_s =
        LH_MIN(LH_MAX(span.marks[0].time_s, began_s), settled_floors(slices).marks->time_s);
    return (struct rise){.course = RISE_STEADY,
                         .gain = rate * (till_s - from_s),
                         .from_s = from_s,
                         .till_s = till_s,
                         .rate = rate,
                         .slices = slices->count,
                         .slowing = gain_of_third(slices, 2) < 0.7 * gain_of_third(slices, 1) &&
                                    gain_of_third(slices, 1) < 0.9 * gain_of_third(slices, 0)};
}

static struct rise ended_rise(const struct slices *slices)
{
    size_t end = 0;
    while (gain_between(slices, 0, end) < 0.95 * gain_of(slices))
        end++;
    if (end == slices->count - 1)
        return (struct rise){.course = RISE_LEVEL};
    return (struct rise){.course = RISE_ENDED,
                         .gain = gain_of(slices),
                         .from_s = slices->each[0].marks[0].time_s,
                         .till_s = slices->each[end].marks[0].time_s};
}

struct rise rise_of(struct curve curve, double least)
{
    static const double shares[] = {1, 0.75, 0.5, 0.35, 0.25, 0.125, 0.0625};
    if (curve.count < RISE_LEAST_MARKS)
        return (struct rise){.course = RISE_UNKNOWN};
    struct rise found = {.course = RISE_LEVEL};
    if (curve_last(curve) - curve_lowest(curve).value < least)
        return found;
    double end_s = curve.marks[curve.count - 1].time_s;
    for (size_t i = 0; i < LH_COUNT(shares); i++) {
        struct curve span =
            i ? curve_from(curve, end_s - shares[i] * curve_duration_s(curve)) : curve;
        if (i && span.count < LEAST_MARKS_OF_AN_END)
            break;
        struct slices slices;
        if (!find_staircase(span, least, &slices))
            continue;
        if (is_under_way(&slices) && is_news(curve, span, &slices)) {
            struct rise rise = steady_rise(span, &slices);
            if (rise.gain >= least)
                return rise;
        }
        if (!i)
            found = ended_rise(&slices);
    }
    return found;
}

double rise_rate_along(const struct rise *rise, struct curve other)
{
    struct curve span = curve_from(other, rise->from_s);
    struct slices slices;
    for (size_t count = LH_MIN(rise->slices, span.count / 2); count >= LEAST_SLICES; count--)
        if (cut(span, count, &slices))
            return curve_slope(settled_floors(&slices));
    return curve_slope(span);
}

struct spike spike_of(struct curve curve, double least)
{
    struct spike found = {0};
    struct slices slices;
    if (curve.count < RISE_LEAST_MARKS ||
        curve_highest(curve).value - curve_lowest(curve).value < least ||
        !cut_finely(curve, &slices))
        return found;
    // Jumps are over this many marks. The first slice is left out, as it may hold a start-up.
    size_t reach = LH_MIN(LH_MAX((size_t)2, curve.count / 64), (size_t)8);
    double longest_s = curve_duration_s(curve) / 8, jumps[MOST_SLICES] = {0}, base = 0;
    for (size_t s = 1; s < slices.count; s++) {
        for (size_t i = 0; i < slices.each[s].count; i++) {
            const struct mark *top = &slices.each[s].marks[i];
            size_t before = LH_MIN(reach, (size_t)(top - slices.each[1].marks));
            struct mark foot = curve_lowest((struct curve){top - before, before + 1});
            double jump = top->time_s - foot.time_s <= longest_s ? top->value - foot.value : 0;
            jumps[s - 1] = LH_MAX(jumps[s - 1], jump);
            if (jump > found.height) {
                found = (struct spike){.height = jump, .time_s = top->time_s};
                base = foot.value;
            }
        }
    }
    // The way back from a dip is no spike.
    double above = base + found.height - curve_median(curve_before(curve, found.time_s));
    if (found.height < LH_MAX(least, base / 4) || above < found.height / 2 ||
        found.height < 4 * median_of(jumps, slices.count - 1))
        return (struct spike){0};
    found.came_back = curve_lowest(curve_from(curve, found.time_s)).value < base + found.height / 2;
    return found;
}
