// The POSIX rule that ends a TZif file, such as "CET-1CEST,M3.5.0,M10.5.0/3". It gives the offsets
// after the file's last listed change.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/// A day of each year, and a time by the clocks as they stand before the change.
struct lh_yearly_change {
    enum { LH_WEEKDAY_OF_MONTH, LH_DAY_WITHOUT_LEAP, LH_DAY_FROM_ZERO } form;
    int month, week, day;
    int32_t time_s; // may be negative, or beyond a day
};

/// Offsets are east of UTC. Zeroed, it is UTC.
struct lh_zone_rule {
    int32_t standard_s, daylight_s;
    bool has_daylight;
    struct lh_yearly_change start, end;
};

/// The offset at some moment, and a later moment before which it does not change.
struct lh_zone_span {
    int32_t offset_s;
    int64_t until_unix_s; // INT64_MAX for ever
};

LH_MUST_USE struct lh_error *lh_zone_rule_parse(const char *text, struct lh_zone_rule *rule);

struct lh_zone_span lh_zone_rule_at(const struct lh_zone_rule *rule, int64_t unix_s);
