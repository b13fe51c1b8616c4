#include "server/analysis/triage/chart.h"

#include <math.h>

#include "proto/rows.h"
#include "proto/size_class.h"

enum { MOST_FILLED = 48 };

static double seconds_of(int64_t unix_ms)
{
    return (double)unix_ms / 1000;
}

static struct mark *new_marks(struct chart *chart, size_t count)
{
    struct mark *marks = LH_NEW(chart->scratch, struct mark, count);
    chart->failed |= !marks;
    return marks;
}

/// A clock that was set back repeats times; the later readings win.
static void append(struct mark *marks, size_t *count, struct mark mark)
{
    while (*count && marks[*count - 1].time_s >= mark.time_s)
        --*count;
    marks[(*count)++] = mark;
}

struct curve chart_readings(struct chart *chart, const struct lh_series *series)
{
    struct mark *marks = series ? new_marks(chart, series->points.count) : NULL;
    size_t count = 0;
    for (size_t i = 0; marks && i < series->points.count; i++) {
        struct lh_point point = series->points.items[i];
        if (isfinite(point.value))
            append(marks, &count, (struct mark){seconds_of(point.time_unix_ms), point.value});
    }
    return (struct curve){marks, count};
}

/// Whether the agent would have reported by now, had the counter gone on as it did.
static bool has_gone_quiet(const struct chart *chart, struct curve readings)
{
    double last_s = readings.marks[readings.count - 1].time_s;
    double usual_s = LH_MAX(chart->interval_s, curve_usual_interval_s(readings));
    return chart->interval_s > 0 && chart->until_s - last_s > 3 * usual_s;
}

struct curve chart_filled(struct chart *chart, struct curve readings)
{
    struct mark *marks = readings.count ? new_marks(chart, readings.count + MOST_FILLED + 1) : NULL;
    if (!marks)
        return readings;
    struct mark end = readings.marks[readings.count - 1];
    end.time_s = has_gone_quiet(chart, readings) ? chart->until_s : end.time_s;
    double duration_s = end.time_s - readings.marks[0].time_s;
    double step_s = LH_MAX(duration_s / MOST_FILLED, chart->interval_s);
    double range = curve_highest(readings).value - curve_lowest(readings).value;
    size_t count = 0;
    marks[count++] = readings.marks[0];
    for (size_t i = 1; i <= readings.count; i++) {
        struct mark from = readings.marks[i - 1], to = i < readings.count ? readings.marks[i] : end;
        double gap_s = to.time_s - from.time_s, change = to.value - from.value;
        if (gap_s <= 0)
            break;
        // A large change may have come at any time in an outage, so that gap stays open.
        bool is_even = chart->interval_s > 0 && fabs(change) <= 1.5 * range * gap_s / duration_s;
        size_t parts = is_even ? (size_t)(gap_s / step_s) : 1;
        for (size_t part = 1; part < parts; part++) {
            double share = (double)part / (double)parts;
            append(marks, &count,
                   (struct mark){from.time_s + share * gap_s, from.value + share * change});
        }
        append(marks, &count, to);
    }
    return (struct curve){marks, count};
}

struct curve chart_curve(struct chart *chart, enum lh_counter counter)
{
    return chart_filled(chart, chart_readings(chart, lh_counters_find(chart->counters, counter)));
}

struct curve chart_sum(struct chart *chart, struct curve a, double factor, struct curve b)
{
    struct mark *marks = new_marks(chart, a.count);
    for (size_t i = 0; marks && i < a.count; i++) {
        marks[i] = a.marks[i];
        marks[i].value += factor * curve_at(b, marks[i].time_s);
    }
    return (struct curve){marks, marks ? a.count : 0};
}

/// The series that was read most often.
static const struct lh_series *fullest(const struct lh_counters *counters)
{
    const struct lh_series *found = NULL;
    for (size_t i = 0; i < counters->series.count; i++)
        if (!found || counters->series.items[i].points.count > found->points.count)
            found = &counters->series.items[i];
    return found;
}

static void cover(struct chart *chart, struct curve curve)
{
    if (!curve.count)
        return;
    double first_s = curve.marks[0].time_s, interval_s = curve_usual_interval_s(curve);
    chart->from_s = chart->until_s > 0 ? LH_MIN(chart->from_s, first_s) : first_s;
    chart->until_s = LH_MAX(chart->until_s, curve.marks[curve.count - 1].time_s);
    // Readings on command can lie close together, so a few say nothing of the interval.
    if (curve.count > 3 && (chart->interval_s <= 0 || interval_s < chart->interval_s))
        chart->interval_s = interval_s;
}

struct chart chart_of_node(struct lh_arena *scratch, const struct lh_node_history *node)
{
    struct chart chart = {.scratch = scratch, .counters = &node->counters};
    cover(&chart, chart_readings(&chart, fullest(&node->counters)));
    return chart;
}

enum { BYTES, BLOCKS, SAMPLES, LARGE_BYTES, FIGURES };

static void add_snapshot(const struct lh_snapshot *snapshot, struct mark *marks[][FIGURES],
                         size_t at)
{
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        for (size_t figure = 0; figure < FIGURES; figure++)
            marks[kind][figure][at] = (struct mark){seconds_of(snapshot->time_unix_ms), 0};
    LH_EACH_ROW (cursor, snapshot) {
        const struct lh_row *row = &cursor.row;
        marks[row->kind][BYTES][at].value += (double)row->live_bytes;
        marks[row->kind][BLOCKS][at].value += (double)row->live_count;
        marks[row->kind][SAMPLES][at].value += (double)row->samples;
        if (row->size_class >= LH_SIZE_LARGE)
            marks[row->kind][LARGE_BYTES][at].value += (double)row->live_bytes;
    }
}

static void add_live(struct chart *chart, const struct lh_history *process)
{
    struct mark *marks[LH_KIND_COUNT][FIGURES];
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        for (size_t figure = 0; figure < FIGURES; figure++)
            marks[kind][figure] = new_marks(chart, process->snapshots.count);
    size_t count = 0;
    int64_t resumed_age_ms = 0;
    for (size_t i = 0; !chart->failed && i < process->snapshots.count; i++) {
        const struct lh_snapshot *snapshot = &process->snapshots.items[i];
        if (snapshot->final)
            continue;
        if (snapshot->paused || snapshot->resumed_age_ms != resumed_age_ms)
            count = 0;
        resumed_age_ms = snapshot->resumed_age_ms;
        chart->began_late |= snapshot->attached || snapshot->paused || resumed_age_ms;
        chart->sample_bytes = LH_MAX(chart->sample_bytes, (double)snapshot->sample_bytes);
        while (count && marks[0][0][count - 1].time_s >= seconds_of(snapshot->time_unix_ms))
            count--;
        if (!snapshot->paused)
            add_snapshot(snapshot, marks, count++);
    }
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        chart->live[kind] = (struct live){{marks[kind][BYTES], count},
                                          {marks[kind][BLOCKS], count},
                                          {marks[kind][SAMPLES], count},
                                          {marks[kind][LARGE_BYTES], count}};
}

struct chart chart_of_process(struct lh_arena *scratch, const struct lh_history *process,
                              const struct lh_node_history *node)
{
    struct chart chart = {.scratch = scratch, .counters = &process->counters};
    for (size_t i = 0; i < process->label_count; i++)
        chart.is_on_windows |= strcmp(process->labels[i], LH_WINDOWS_LABEL) == 0;
    add_live(&chart, process);
    cover(&chart, chart_readings(&chart, fullest(&process->counters)));
    cover(&chart, chart.live[LH__KIND__HEAP].bytes);
    if (!node || !process->end_is_reported)
        return chart;
    // While its agent reports the node and not the process, the process has not changed.
    struct chart host = chart_of_node(scratch, node);
    chart.failed |= host.failed;
    if (!process->ended)
        chart.until_s = LH_MAX(chart.until_s, host.until_s);
    if (host.interval_s > 0 && (chart.interval_s <= 0 || host.interval_s < chart.interval_s))
        chart.interval_s = host.interval_s;
    return chart;
}

int64_t history_last_seen_unix_ms(const struct lh_history *process)
{
    const struct lh_series *series = fullest(&process->counters);
    size_t count = process->snapshots.count;
    int64_t last_ms = count ? process->snapshots.items[count - 1].time_unix_ms : 0;
    return series ? LH_MAX(last_ms, series->points.items[series->points.count - 1].time_unix_ms)
                  : last_ms;
}
