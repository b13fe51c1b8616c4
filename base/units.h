// Counts, sizes and durations, as people type and read them.
#pragma once

#include <stdint.h>

#include "base/error.h"

/// A short text returned by value: `printf("%s", lh_format_size(n).text)`.
struct lh_label {
    char text[40];
};

/// A whole number, zero or more.
LH_MUST_USE struct lh_error *lh_parse_count(const char *text, int64_t *count);

/// "4096", "512K", "1.5GiB". Every unit is a power of 1024.
LH_MUST_USE struct lh_error *lh_parse_size(const char *text, int64_t *bytes);

/// "250ms", "90s", "1.5h", "1h30m", "2d", "1w". The unit is required.
LH_MUST_USE struct lh_error *lh_parse_duration(const char *text, int64_t *duration_ms);

/// "96 B", "2.3 MiB", "-31 GiB".
struct lh_label lh_format_size(int64_t bytes);

/// As lh_format_size, with "+" before a rise.
struct lh_label lh_format_size_change(int64_t bytes);

/// "1,234,567".
struct lh_label lh_format_count(int64_t count);

/// Rounded to one unit: "250 ms", "45 s", "12 min", "5 h", "11 days".
struct lh_label lh_format_duration(int64_t duration_ms);
