// A series as one short line of text: blocks on a screen that has UTF-8, and ASCII on any other.
// A value is NAN where nothing is known, and is then drawn as a blank.
#pragma once

#include <stdint.h>

#include "cli/text/screen.h"

struct sparkline {
    char text[3 * SCREEN_COLUMNS + 1];
};

/// The values of the lowest and the highest glyph. If they are equal, all glyphs are the lowest.
struct sparkline_scale {
    double low, high;
};

struct sparkline_point {
    int64_t time_unix_ms;
    double value;
};

/// From the least to the greatest of the values.
struct sparkline_scale sparkline_scale_of(const double *values, size_t count);

/// One glyph for each value, up to SCREEN_COLUMNS of them.
struct sparkline sparkline_draw(const struct screen *screen, const double *values, size_t count,
                                struct sparkline_scale scale);

/// Fills `columns` values that divide a span of time equally, from points in the order of time.
/// Each is the greatest point in its part, so that no spike is lost. A part with no point lies on
/// the line between its neighbours, unless these are much further apart than points usually are.
void sparkline_resample(const struct sparkline_point *points, size_t count, int64_t from_unix_ms,
                        int64_t to_unix_ms, double *values, size_t columns);

/// A horizontal bar that fills `share`, from 0 to 1, of `columns`. Only a share of 0 is empty.
struct sparkline sparkline_bar(const struct screen *screen, double share, size_t columns);
