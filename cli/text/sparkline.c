#include "cli/text/sparkline.h"

#include <math.h>
#include <string.h>

enum { LEVELS = 8, USUAL_STEPS_IN_A_GAP = 3 };

struct sparkline_scale sparkline_scale_of(const double *values, size_t count)
{
    struct sparkline_scale scale = {NAN, NAN};
    for (size_t i = 0; i < count; i++)
        scale = (struct sparkline_scale){fmin(scale.low, values[i]), fmax(scale.high, values[i])};
    return isnan(scale.low) ? (struct sparkline_scale){0, 0} : scale;
}

static int level_of(double value, struct sparkline_scale scale)
{
    double share = scale.high > scale.low ? (value - scale.low) / (scale.high - scale.low) : 0;
    return (int)fmin(fmax(share * LEVELS, 0), LEVELS - 1);
}

struct sparkline sparkline_draw(const struct screen *screen, const double *values, size_t count,
                                struct sparkline_scale scale)
{
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    const char *const *glyphs = screen->has_utf8 ? blocks : ascii;
    struct sparkline line = {""};
    char *end = line.text;
    for (size_t i = 0; i < count && i < SCREEN_COLUMNS; i++)
        end = stpcpy(end, isnan(values[i]) ? " " : glyphs[level_of(values[i], scale)]);
    return line;
}

static double step_ms(const struct sparkline_point *points, size_t to)
{
    return (double)points[to].time_unix_ms - (double)points[to - 1].time_unix_ms;
}

/// Beside the steps before and after it, so that a series may change its pace.
static bool is_gap(const struct sparkline_point *points, size_t count, size_t to)
{
    double usual_ms =
        fmax(to > 1 ? step_ms(points, to - 1) : 0, to + 1 < count ? step_ms(points, to + 1) : 0);
    return usual_ms > 0 && step_ms(points, to) > USUAL_STEPS_IN_A_GAP * usual_ms;
}

void sparkline_resample(const struct sparkline_point *points, size_t count, int64_t from_unix_ms,
                        int64_t to_unix_ms, double *values, size_t columns)
{
    double part_ms = ((double)to_unix_ms - (double)from_unix_ms) / (double)columns;
    size_t next = 0;
    while (next < count && points[next].time_unix_ms < from_unix_ms)
        next++;
    for (size_t i = 0; i < columns; i++) {
        double end_ms = (double)from_unix_ms + part_ms * (double)(i + 1);
        values[i] = NAN;
        for (; next < count && (i + 1 < columns ? (double)points[next].time_unix_ms < end_ms
                                                : points[next].time_unix_ms <= to_unix_ms);
             next++)
            values[i] = fmax(values[i], points[next].value);
        if (!isnan(values[i]) || !next || next == count || is_gap(points, count, next))
            continue;
        const struct sparkline_point *before = &points[next - 1];
        double passed_ms = end_ms - part_ms / 2 - (double)before->time_unix_ms;
        values[i] = before->value +
                    (points[next].value - before->value) * passed_ms / step_ms(points, next);
    }
}

struct sparkline sparkline_bar(const struct screen *screen, double share, size_t columns)
{
    static const char *const parts[LEVELS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    struct sparkline bar = {""};
    if (!(share > 0))
        return bar;
    long steps = screen->has_utf8 ? LEVELS : 1;
    double length = fmin(share, 1) * fmin((double)columns, SCREEN_COLUMNS);
    long filled = lround(fmax(1, length * (double)steps));
    char *end = bar.text;
    for (long i = 0; i < filled / steps; i++)
        end = stpcpy(end, screen->has_utf8 ? "█" : "#");
    stpcpy(end, parts[filled % steps]);
    return bar;
}
