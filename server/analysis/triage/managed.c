#include "server/analysis/triage/managed.h"

#include <math.h>

enum { LEAST_RETAINED_BYTES = 16 * LH_MIB, PARTS = 8 };

/// Generation 0 is left out: it is emptied by each collection, and Windows gives its budget.
static struct curve sum_of_generations(struct chart *chart)
{
    struct curve sum = chart_curve(chart, LH_COUNTER_MANAGED_GEN2);
    if (!sum.count || !lh_counters_find(chart->counters, LH_COUNTER_MANAGED_LARGE))
        return (struct curve){0};
    static const enum lh_counter rest[] = {LH_COUNTER_MANAGED_GEN1, LH_COUNTER_MANAGED_LARGE,
                                           LH_COUNTER_MANAGED_PINNED};
    for (size_t i = 0; i < LH_COUNT(rest); i++)
        sum = chart_sum(chart, sum, 1, chart_curve(chart, rest[i]));
    return sum;
}

struct managed_heap managed_heap_of(struct chart *chart)
{
    const struct {
        enum lh_counter counter;
        struct curve curve;
    } measures[] = {
        {LH_COUNTER_MANAGED_HEAP, chart_curve(chart, LH_COUNTER_MANAGED_HEAP)},
        {LH_COUNTER_MANAGED_AT_GC, chart_curve(chart, LH_COUNTER_MANAGED_AT_GC)},
        {LH_COUNTER_MANAGED_AT_GC, sum_of_generations(chart)},
        {LH_COUNTER_MANAGED_COMMITTED, chart_curve(chart, LH_COUNTER_MANAGED_COMMITTED)}};
    for (size_t i = 0; i < LH_COUNT(measures); i++)
        if (measures[i].curve.count)
            return (struct managed_heap){lh_counter_name(measures[i].counter), measures[i].curve,
                                         measures[i].counter == LH_COUNTER_MANAGED_HEAP};
    return (struct managed_heap){0};
}

/// The marks that are fresh: where the curve itself or a count of collections changed.
static struct curve at_collections(struct chart *chart, struct curve curve)
{
    struct curve counts = curve;
    for (enum lh_counter counter = LH_COUNTER_GEN0_COLLECTIONS;
         counter <= LH_COUNTER_GEN2_COLLECTIONS; counter++)
        counts = chart_sum(chart, counts, 1, chart_curve(chart, counter));
    struct mark *marks = LH_NEW(chart->scratch, struct mark, curve.count);
    chart->failed |= !marks;
    size_t count = 0;
    for (size_t i = 1; marks && i < counts.count; i++)
        if (counts.marks[i].value != counts.marks[i - 1].value)
            marks[count++] = curve.marks[i];
    return (struct curve){marks, count};
}

static double gain_along(const struct rise *growth, struct curve curve)
{
    return fmax(0, rise_rate_along(growth, curve)) * (growth->till_s - growth->from_s);
}

/// What is sure, however seldom the curve was renewed.
static double gain_seen(const struct rise *growth, struct curve curve)
{
    return fmax(0, curve_last(curve) - curve_at(curve, growth->from_s));
}

struct managed_gain managed_gain_along(struct chart *chart, const struct managed_heap *heap,
                                       const struct rise *growth)
{
    struct curve committed = chart_curve(chart, LH_COUNTER_MANAGED_COMMITTED);
    struct curve fresh = heap->is_current ? heap->curve : at_collections(chart, heap->curve);
    double seen_s = curve_duration_s(curve_from(fresh, growth->from_s));
    struct managed_gain gain = {.is_stale = seen_s < (growth->till_s - growth->from_s) / 2};
    gain.heap = gain.is_stale ? gain_seen(growth, heap->curve) : gain_along(growth, fresh);
    double held = gain.is_stale ? gain_seen(growth, committed) : gain_along(growth, committed);
    gain.free = fmax(0, held - gain.heap);
    return gain;
}

static struct curve parts_of(struct curve curve, size_t first, size_t count)
{
    size_t from = curve.count * first / PARTS, to = curve.count * (first + count) / PARTS;
    return (struct curve){curve.marks + from, to - from};
}

/// A sawtooth falls all the time, so the heap's top must now be under what was once its floor, and
/// must not be on its way up again.
struct managed_fall managed_fall_of(const struct managed_heap *heap, struct curve private_bytes)
{
    if (heap->curve.count < PARTS || !private_bytes.count)
        return (struct managed_fall){0};
    struct mark once = curve_lowest(parts_of(heap->curve, 0, 1));
    for (size_t part = 1; part < PARTS - 2; part++) {
        struct mark floor = curve_lowest(parts_of(heap->curve, part, 1));
        once = floor.value > once.value ? floor : once;
    }
    struct curve end = parts_of(heap->curve, PARTS - 2, 2);
    double fall = once.value - curve_highest(end).value;
    double regained = curve_slope(end) * curve_duration_s(end);
    double given_back = curve_at(private_bytes, once.time_s) - curve_last(private_bytes);
    double kept = fall - fmax(0, given_back);
    bool is_retained =
        kept >= fmax(LEAST_RETAINED_BYTES, curve_last(private_bytes) / 5) && regained < kept / 4;
    return is_retained ? (struct managed_fall){fall, given_back >= fall / 4}
                       : (struct managed_fall){0};
}

bool managed_lacks_full_collection(struct chart *chart, double since_s)
{
    struct curve counts = curve_from(chart_curve(chart, LH_COUNTER_GEN2_COLLECTIONS), since_s);
    return counts.count > 1 && curve_last(counts) == counts.marks[0].value;
}
