// Cron expressions, and the moments that they name in a time zone.
#pragma once

#include "base/zone/zone.h"

#define CRON_NEVER INT64_MAX

enum cron_field { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_FIELD_COUNT };

struct cron {
    uint64_t values[CRON_FIELD_COUNT]; // a bit for each; Sunday is 0
    bool takes_either_day;             // neither day field starts with '*'
};

/// Errors are LH_USAGE, and name the field and the part at fault. One that never fires is refused.
LH_MUST_USE struct lh_error *cron_parse(const char *text, struct cron *cron);

/// The expression for each day at "HH:MM".
LH_MUST_USE struct lh_error *cron_of_daily(const char *time, struct lh_label *expression);

/// The first moment later than `after_unix_ms`. A time that the zone skips comes at the end of the
/// gap, and one that it repeats comes once. Only an expression for all 24 hours keeps its pace
/// through such a change, so that no real hour goes without its runs or has more.
int64_t cron_next(const struct cron *cron, const struct lh_zone *zone, int64_t after_unix_ms);
