#include "server/analysis/triage/indicator.h"

#include <math.h>

#include "base/text.h"
#include "server/analysis/reply_values.h"

enum { OUTLINE_PARTS = 24, SPIKE_LEASTS = 8 };

struct indicator indicator_of(const char *name, bool in_bytes, struct curve curve, double least)
{
    least = fmax(least, curve_last(curve) / (in_bytes ? 200 : 50));
    return (struct indicator){name, in_bytes, curve, least, rise_of(curve, least)};
}

struct indicator indicator_of_series(struct chart *chart, const struct lh_series *series,
                                     double least)
{
    if (!series)
        return (struct indicator){0};
    // An imported series is named by its heading, which is long and may be in any language.
    const char *name = series->detail ? series->name : lh_counter_name(series->counter);
    if (chart->is_on_windows && series->counter == LH_COUNTER_OPEN_FILES)
        name = "handles";
    return indicator_of(name, lh_counter_unit(series->counter) == LH_UNIT_BYTES,
                        chart_filled(chart, chart_readings(chart, series)), least);
}

struct indicator indicator_of_counter(struct chart *chart, enum lh_counter counter, double least)
{
    return indicator_of_series(chart, lh_counters_find(chart->counters, counter), least);
}

static void draw_outline(struct curve curve, double outline[OUTLINE_PARTS])
{
    double part_s = curve_duration_s(curve) / OUTLINE_PARTS;
    double usual_s = curve_usual_interval_s(curve);
    for (size_t i = 0; i < OUTLINE_PARTS; i++) {
        double middle_s = curve.marks[0].time_s + ((double)i + 0.5) * part_s;
        double reach_s = fmax(part_s / 2, 2 * usual_s);
        struct curve within =
            curve_before(curve_from(curve, middle_s - part_s / 2), middle_s + part_s / 2);
        struct curve near = curve_before(curve_from(curve, middle_s - reach_s), middle_s + reach_s);
        outline[i] = within.count ? curve_highest(within).value
                     : near.count ? round(curve_at(curve, middle_s))
                                  : NAN;
    }
}

struct lh_error *indicator_tell_rise(struct lh_arena *arena, const struct indicator *indicator,
                                     struct indicator_lists *lists)
{
    if (!indicator_rises(indicator))
        return NULL;
    for (size_t i = 0; i < lists->n_rises; i++)
        if (lh_text_equal(lists->rises[i]->counter, indicator->name))
            return NULL;
    Lh__Rise *rise = lh_pb_new(arena, &lh__rise__descriptor);
    LH_TRY_ALLOC(rise && (rise->counter = lh_arena_strdup(arena, indicator->name)) &&
                 (rise->outline = LH_NEW(arena, double, OUTLINE_PARTS)) &&
                 LH_PB_ADD(arena, lists, rises, rise));
    rise->in_bytes = indicator->in_bytes;
    rise->latest = whole(curve_last(indicator->curve));
    rise->gain = whole(indicator->rise.gain);
    rise->per_hour = indicator->rise.rate * 3600;
    rise->since_unix_ms = whole(indicator->rise.from_s * 1000);
    rise->slowing = indicator->rise.slowing;
    rise->n_outline = OUTLINE_PARTS;
    draw_outline(indicator->curve, rise->outline);
    return NULL;
}

struct spike indicator_spike(const struct indicator *indicator)
{
    return spike_of(indicator->curve, SPIKE_LEASTS * indicator->least);
}

struct lh_error *indicator_tell_spike(struct lh_arena *arena, const struct indicator *indicator,
                                      struct spike spike, struct indicator_lists *lists)
{
    if (spike.height <= 0)
        return NULL;
    Lh__Spike *told = lh_pb_new(arena, &lh__spike__descriptor);
    LH_TRY_ALLOC(told && (told->counter = lh_arena_strdup(arena, indicator->name)) &&
                 LH_PB_ADD(arena, lists, spikes, told));
    told->in_bytes = indicator->in_bytes;
    told->height = whole(spike.height);
    told->time_unix_ms = whole(spike.time_s * 1000);
    told->came_back = spike.came_back;
    return NULL;
}

int64_t indicator_ask_again_unix_ms(const struct chart *chart, size_t marks)
{
    double interval_s = chart->interval_s;
    if (interval_s <= 0 && marks > 1)
        interval_s = (chart->until_s - chart->from_s) / (double)(marks - 1);
    if (interval_s <= 0)
        return 0;
    return whole(1000 * (chart->until_s + interval_s * (RISE_LEAST_MARKS + 1 - (double)marks)));
}
