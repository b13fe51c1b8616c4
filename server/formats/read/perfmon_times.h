// The times of a PerfMon log's rows. Whether the day or the month comes first may show only in the
// last row, so rows are known by their numbers until then.
#pragma once

#include "server/formats/format.h"

/// A time as it is written.
struct stamp {
    int year, first, second; // the last two are the month and the day, in either order
    int32_t day_ms;
    int32_t bias_minutes;
    bool has_bias, has_seconds, is_month_known;
};

/// Zeroed but for the first two, it has no rows.
struct row_times {
    bool has_bias;
    int32_t bias_minutes; // UTC less local time
    LH_VECTOR(struct stamp) stamps;
    bool bars_month_first, bars_day_first;
    bool is_resaved; // some time is not as PerfMon writes it
};

/// Adds a row by its first cell.
LH_MUST_USE struct lh_error *row_times_add(struct row_times *times, struct reading *reading,
                                           struct lh_bytes cell);

/// Gives the time of each row, and warns of what it had to assume.
LH_MUST_USE struct lh_error *row_times_settle(const struct row_times *times,
                                              struct reading *reading, int64_t **unix_ms);
