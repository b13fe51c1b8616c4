// Dates of the Gregorian calendar as days since 1970-01-01, in no zone.
#pragma once

#include <stdint.h>

enum { LH_MINUTE_S = 60, LH_HOUR_S = 3600, LH_DAY_S = 86400 };

struct lh_date {
    int year, month, day; // months and days count from 1
};

/// Rounds down, also below zero. The divisor is positive.
static inline int64_t lh_floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

int lh_days_in_month(int year, int month);
int64_t lh_days_of_date(struct lh_date date);
struct lh_date lh_date_of_days(int64_t days);

/// 0 is Sunday.
int lh_weekday(int64_t days);
