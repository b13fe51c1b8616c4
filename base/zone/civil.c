#include "base/zone/civil.h"

#include <stdbool.h>

int lh_days_in_month(int year, int month)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return lengths[month - 1] + (month == 2 && is_leap);
}

static int64_t leap_years_through(int year)
{
    return lh_floor_divide(year, 4) - lh_floor_divide(year, 100) + lh_floor_divide(year, 400);
}

static int64_t new_years_day(int year)
{
    return INT64_C(365) * (year - 1970) + leap_years_through(year - 1) - leap_years_through(1969);
}

int64_t lh_days_of_date(struct lh_date date)
{
    int64_t days = new_years_day(date.year) + date.day - 1;
    for (int month = 1; month < date.month; month++)
        days += lh_days_in_month(date.year, month);
    return days;
}

struct lh_date lh_date_of_days(int64_t days)
{
    enum { DAYS_IN_400_YEARS = 146097 };
    // The mean length of a year gives an estimate that is off by one at most.
    int latest_year = 1971 + (int)lh_floor_divide(days * 400, DAYS_IN_400_YEARS);
    struct lh_date date = {.year = latest_year, .month = 1};
    while (new_years_day(date.year) > days)
        date.year--;
    date.day = (int)(days - new_years_day(date.year)) + 1;
    while (date.day > lh_days_in_month(date.year, date.month))
        date.day -= lh_days_in_month(date.year, date.month++);
    return date;
}

int lh_weekday(int64_t days)
{
    enum { THURSDAY = 4 };
    return (int)((days % 7 + 7 + THURSDAY) % 7);
}
