#include "base/zone/rule.h"

#include <ctype.h>
#include <string.h>

#include "base/zone/civil.h"

enum { MOST_OFFSET_HOURS = 24, MOST_CHANGE_HOURS = 167 };

static bool skip(const char **text, char wanted)
{
    bool is_there = **text == wanted;
    *text += is_there;
    return is_there;
}

static bool read_number(const char **text, int least, int most, int *number)
{
    const char *start = *text;
    for (*number = 0; isdigit((unsigned char)**text) && *number <= most; ++*text)
        *number = *number * 10 + (**text - '0');
    return *text > start && *number >= least && *number <= most;
}

/// "CET" or "<+0545>".
static bool skip_abbreviation(const char **text)
{
    bool is_quoted = skip(text, '<');
    const char *start = *text;
    while (isalpha((unsigned char)**text) ||
           (is_quoted && **text && strchr("+-0123456789", **text)))
        ++*text;
    return *text > start && (!is_quoted || skip(text, '>'));
}

/// [+-]H[:M[:S]]
static bool read_time(const char **text, int most_hours, int32_t *time_s)
{
    bool is_negative = !skip(text, '+') && skip(text, '-');
    int hours, minutes = 0, seconds = 0;
    if (!read_number(text, 0, most_hours, &hours) ||
        (skip(text, ':') && !read_number(text, 0, 59, &minutes)) ||
        (skip(text, ':') && !read_number(text, 0, 59, &seconds)))
        return false;
    *time_s = (is_negative ? -1 : 1) * (hours * LH_HOUR_S + minutes * LH_MINUTE_S + seconds);
    return true;
}

/// POSIX counts westward.
static bool read_offset(const char **text, int32_t *east_s)
{
    int32_t west_s = 0;
    bool is_read = read_time(text, MOST_OFFSET_HOURS, &west_s);
    *east_s = -west_s;
    return is_read;
}

static bool read_day(const char **text, struct lh_yearly_change *change)
{
    if (skip(text, 'M')) {
        change->form = LH_WEEKDAY_OF_MONTH;
        return read_number(text, 1, 12, &change->month) && skip(text, '.') &&
               read_number(text, 1, 5, &change->week) && skip(text, '.') &&
               read_number(text, 0, 6, &change->day);
    }
    change->form = skip(text, 'J') ? LH_DAY_WITHOUT_LEAP : LH_DAY_FROM_ZERO;
    return read_number(text, change->form == LH_DAY_WITHOUT_LEAP, 365, &change->day);
}

static bool read_change(const char **text, struct lh_yearly_change *change)
{
    change->time_s = 2 * LH_HOUR_S;
    return skip(text, ',') && read_day(text, change) &&
           (!skip(text, '/') || read_time(text, MOST_CHANGE_HOURS, &change->time_s));
}

static bool read_rule(const char *text, struct lh_zone_rule *rule)
{
    if (!skip_abbreviation(&text) || !read_offset(&text, &rule->standard_s))
        return false;
    if (!*text)
        return true;
    rule->has_daylight = true;
    rule->daylight_s = rule->standard_s + LH_HOUR_S;
    return skip_abbreviation(&text) && (*text == ',' || read_offset(&text, &rule->daylight_s)) &&
           read_change(&text, &rule->start) && read_change(&text, &rule->end) && !*text;
}

struct lh_error *lh_zone_rule_parse(const char *text, struct lh_zone_rule *rule)
{
    *rule = (struct lh_zone_rule){0};
    if (!read_rule(text, rule))
        return lh_error_new(LH_MALFORMED, "its closing rule is not one of POSIX");
    return NULL;
}

static int64_t day_of(const struct lh_yearly_change *change, int year)
{
    enum { MARCH_FIRST = 60 };
    int64_t january_first = lh_days_of_date((struct lh_date){year, 1, 1});
    if (change->form == LH_DAY_FROM_ZERO)
        return january_first + change->day;
    if (change->form == LH_DAY_WITHOUT_LEAP)
        return january_first + change->day - 1 +
               (change->day >= MARCH_FIRST && lh_days_in_month(year, 2) == 29);
    int64_t first = lh_days_of_date((struct lh_date){year, change->month, 1});
    int days_in = (change->day - lh_weekday(first) + 7) % 7 + 7 * (change->week - 1);
    // Week 5 means the last.
    return first + days_in - (days_in >= lh_days_in_month(year, change->month) ? 7 : 0);
}

struct lh_zone_span lh_zone_rule_at(const struct lh_zone_rule *rule, int64_t unix_s)
{
    struct lh_zone_span span = {rule->standard_s, INT64_MAX};
    if (!rule->has_daylight)
        return span;
    // A change may fall a week outside its own year. Of two at one moment the later year's holds,
    // which is how a rule says "daylight time all year".
    int this_year = lh_date_of_days(lh_floor_divide(unix_s, LH_DAY_S)).year;
    int64_t latest_s = INT64_MIN;
    for (int year = this_year - 2; year <= this_year + 2; year++) {
        for (int ends = 0; ends <= 1; ends++) {
            const struct lh_yearly_change *change = ends ? &rule->end : &rule->start;
            int64_t at_s = day_of(change, year) * LH_DAY_S + change->time_s -
                           (ends ? rule->daylight_s : rule->standard_s);
            if (at_s > unix_s) {
                span.until_unix_s = LH_MIN(span.until_unix_s, at_s);
            } else if (at_s >= latest_s) {
                latest_s = at_s;
                span.offset_s = ends ? rule->standard_s : rule->daylight_s;
            }
        }
    }
    return span;
}
