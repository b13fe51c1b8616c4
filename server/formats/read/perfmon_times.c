#include "server/formats/read/perfmon_times.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/zone/civil.h"

enum { MOST_ROWS = 10000000, DAY_MS = 1000 * LH_DAY_S, MINUTE_MS = 1000 * LH_MINUTE_S };

static bool take_char(const char **at, const char *choices)
{
    bool is_there = **at && strchr(choices, **at);
    *at += is_there;
    return is_there;
}

/// Gives how many digits it took.
static int take_number(const char **at, int most_digits, int *number)
{
    int digits = 0;
    for (*number = 0; digits < most_digits && isdigit((uint8_t) * *at); digits++)
        *number = *number * 10 + *(*at)++ - '0';
    return digits;
}

static bool take_month_name(const char **at, int *month)
{
    static const char names[][4] = {"jan", "feb", "mar", "apr", "may", "jun",
                                    "jul", "aug", "sep", "oct", "nov", "dec"};
    for (*month = 1; *month <= (int)LH_COUNT(names); ++*month) {
        if (strncasecmp(*at, names[*month - 1], 3) != 0)
            continue;
        while (isalpha((uint8_t) * *at))
            ++*at;
        return true;
    }
    return false;
}

static bool take_date(const char **at, struct stamp *stamp)
{
    int parts[3], digits[3], named = -1;
    for (int i = 0; i < 3; i++) {
        if (i && !take_char(at, "/-., "))
            return false;
        take_char(at, " ");
        digits[i] = take_number(at, 4, &parts[i]);
        if (!digits[i] && (i == 2 || named >= 0 || !take_month_name(at, &parts[i])))
            return false;
        named = digits[i] ? named : i;
    }
    stamp->is_month_known = digits[0] == 4 || named >= 0;
    if (digits[0] == 4) {
        stamp->year = parts[0];
        stamp->first = parts[1];
        stamp->second = parts[2];
    } else {
        stamp->year = parts[2] + (digits[2] == 2 ? 2000 : 0);
        stamp->first = parts[named == 1];
        stamp->second = parts[named != 1];
    }
    return true;
}

/// "PM", "p.m." or "p. m.".
static bool take_half_of_day(const char **at, int *hour)
{
    bool is_after_noon = take_char(at, "Pp");
    if (!is_after_noon && !take_char(at, "Aa"))
        return true;
    *at += strspn(*at, ". ");
    bool is_whole = take_char(at, "Mm") && *hour >= 1 && *hour <= 12;
    take_char(at, ".");
    *hour = *hour % 12 + (is_after_noon ? 12 : 0);
    return is_whole;
}

static bool take_offset(const char **at, struct stamp *stamp)
{
    int hours, minutes, sign = **at == '-' ? 1 : -1;
    stamp->has_bias = **at;
    if (strcmp(*at, "Z") == 0 || strcmp(*at, "UTC") == 0 || !**at)
        return true;
    if (!take_char(at, "+-") || take_number(at, 2, &hours) != 2)
        return false;
    take_char(at, ":");
    take_number(at, 2, &minutes);
    stamp->bias_minutes = sign * (60 * hours + minutes);
    return !**at && hours < 24 && minutes < 60;
}

static bool take_clock(const char **at, struct stamp *stamp)
{
    int hour, minute, second = 0, ms = 0;
    if (!take_number(at, 2, &hour) || !take_char(at, ":") || take_number(at, 2, &minute) != 2)
        return false;
    stamp->has_seconds = take_char(at, ":");
    if (stamp->has_seconds && take_number(at, 2, &second) != 2)
        return false;
    if (stamp->has_seconds && take_char(at, ".,"))
        for (int worth = 100; isdigit((uint8_t) * *at); worth /= 10)
            ms += worth * (*(*at)++ - '0');
    *at += strspn(*at, " \xc2\xa0\xe2\x80\xaf"); // with the bytes of no-break spaces
    if (!take_half_of_day(at, &hour))
        return false;
    stamp->day_ms = (60 * hour + minute) * MINUTE_MS + 1000 * second + ms;
    take_char(at, " ");
    return hour < 24 && minute < 60 && second <= 60 && take_offset(at, stamp);
}

/// A spreadsheet's own count of days, from a cell that has lost its format.
static bool parse_serial(char *text, struct stamp *stamp)
{
    enum { WHOLE_DIGITS = 5, DAYS_TO_1970 = 25569 };
    if (strspn(text, "0123456789") != WHOLE_DIGITS)
        return false;
    if (text[WHOLE_DIGITS] == ',')
        text[WHOLE_DIGITS] = '.';
    if (text[strspn(text, "0123456789.")])
        return false;
    char *end;
    int64_t ms = llround((strtod(text, &end) - DAYS_TO_1970) * DAY_MS);
    struct lh_date date = lh_date_of_days(lh_floor_divide(ms, DAY_MS));
    *stamp = (struct stamp){date.year, date.month, date.day, (int32_t)(ms % DAY_MS),
                            .is_month_known = true};
    return !*end;
}

static bool parse_stamp(struct lh_bytes cell, struct stamp *stamp)
{
    char text[64] = "";
    if (cell.len >= sizeof text || memchr(cell.data, 0, cell.len))
        return false;
    memcpy(text, cell.data, cell.len);
    const char *at = text;
    if (parse_serial(text, stamp))
        return true;
    *stamp = (struct stamp){0};
    if (!take_date(&at, stamp))
        return false;
    at += strspn(at, "T, ");
    return !*at || take_clock(&at, stamp); // a spreadsheet may leave out midnight
}

static struct lh_date date_of(const struct stamp *stamp, bool is_day_first)
{
    return is_day_first && !stamp->is_month_known
               ? (struct lh_date){stamp->year, stamp->second, stamp->first}
               : (struct lh_date){stamp->year, stamp->first, stamp->second};
}

static bool is_real(struct lh_date date)
{
    return date.year > 1970 && date.year < 9999 && date.month >= 1 && date.month <= 12 &&
           date.day >= 1 && date.day <= lh_days_in_month(date.year, date.month);
}

static int64_t local_ms_of(const struct stamp *stamp, bool is_day_first)
{
    return lh_days_of_date(date_of(stamp, is_day_first)) * DAY_MS + stamp->day_ms;
}

static bool is_as_perfmon_writes(struct lh_bytes cell)
{
    static const char shape[] = "00/00/0000 00:00:00.000";
    bool is_so = cell.len == strlen(shape);
    for (size_t i = 0; is_so && i < cell.len; i++)
        is_so = shape[i] == '0' ? isdigit(cell.data[i]) : cell.data[i] == (uint8_t)shape[i];
    return is_so;
}

/// What is wrong with a time, as the end of a sentence; NULL if nothing is.
static const char *check_stamp(struct row_times *times, enum date_order given,
                               const struct stamp *stamp)
{
    bool suits_month_first = is_real(date_of(stamp, false));
    bool suits_day_first = is_real(date_of(stamp, true));
    if (!suits_month_first && !suits_day_first)
        return "is not on the calendar";
    times->bars_month_first |= !suits_month_first;
    times->bars_day_first |= !suits_day_first;
    if (given == DATES_MONTH_FIRST ? !suits_month_first
                                   : given == DATES_DAY_FIRST && !suits_day_first)
        return "does not have the order of day and month that --dates gives";
    if (times->bars_month_first && times->bars_day_first)
        return "has its day and month in another order than an earlier row, which --dates cannot "
               "mend; use the file that PerfMon wrote";
    const struct stamp *before =
        times->stamps.count ? &times->stamps.items[times->stamps.count - 1] : NULL;
    if (before && !stamp->has_seconds && !before->has_seconds && before->day_ms == stamp->day_ms &&
        before->first == stamp->first && before->second == stamp->second)
        return "is also that of the row before: a spreadsheet has cut the times short; use the "
               "file that PerfMon wrote, or save it with the format yyyy-mm-dd hh:mm:ss";
    return NULL;
}

struct lh_error *row_times_add(struct row_times *times, struct reading *reading,
                               struct lh_bytes cell)
{
    if (times->stamps.count == MOST_ROWS)
        return lh_error_new(LH_LIMIT, "a log may have %d rows; 'relog -t N' keeps every Nth",
                            MOST_ROWS);
    struct stamp stamp;
    const char *fault;
    if (parse_stamp(cell, &stamp))
        fault = check_stamp(times, reading->hints->dates, &stamp);
    else if (memchr(cell.data, ':', LH_MIN(cell.len, (size_t)3)))
        fault = "has no date: a spreadsheet has cut the times short; use the file that PerfMon "
                "wrote, or save it with the format yyyy-mm-dd hh:mm:ss";
    else
        fault = "is not like 12/31/2026 23:59:59 or 2026-12-31 23:59:59";
    if (fault) {
        cell.len = LH_MIN(cell.len, (size_t)64);
        const char *text = input_text(reading->input, &reading->scratch, cell);
        LH_TRY_ALLOC(text);
        return lh_error_new(LH_MALFORMED, "the time '%s' %s", text, fault);
    }
    times->is_resaved |= !is_as_perfmon_writes(cell);
    LH_TRY_ALLOC(LH_PUSH(&reading->scratch, &times->stamps, stamp));
    return NULL;
}

/// The time from row to row, summed. Midnight is a month long in the wrong order.
static double travel_ms(const struct row_times *times, bool is_day_first)
{
    const struct stamp *stamps = times->stamps.items;
    double sum = 0;
    for (size_t i = 1; i < times->stamps.count; i++)
        sum += fabs((double)(local_ms_of(&stamps[i], is_day_first) -
                             local_ms_of(&stamps[i - 1], is_day_first)));
    return sum;
}

static struct lh_error *choose_order(const struct row_times *times, struct reading *reading,
                                     bool *is_day_first)
{
    enum date_order given = reading->hints->dates;
    *is_day_first = given == DATES_DAY_FIRST;
    if (given || times->bars_day_first)
        return NULL;
    double by_month = times->bars_month_first ? INFINITY : travel_ms(times, false);
    double by_day = travel_ms(times, true);
    *is_day_first = by_day < by_month;
    if (*is_day_first)
        return reading_warn(reading, "its dates make sense only with the day first, though PerfMon "
                                     "puts the month first; --dates dmy confirms it");
    const struct stamp *first = &times->stamps.items[0];
    if (!times->is_resaved || by_month < by_day || first->is_month_known ||
        first->first == first->second)
        return NULL;
    return reading_warn(reading,
                        "the date %d/%d/%d is read with the month first, as PerfMon has it, but "
                        "the file was saved again; --dates mdy or --dates dmy settles it",
                        first->first, first->second, first->year);
}

static bool is_about(int64_t step_ms, int64_t usual_ms)
{
    return usual_ms > 0 && llabs(step_ms - usual_ms) <= usual_ms / 2;
}

/// A log has one bias, so at the end of summer time it repeats an hour. A zone that the user gave
/// catches up when that hour is over.
static struct lh_error *mend_clock(struct reading *reading, int64_t *unix_ms, size_t count)
{
    int64_t added_ms = 0;
    bool has_warned = false;
    for (size_t i = 2; i < count; i++) {
        int64_t usual_ms = unix_ms[i - 1] - unix_ms[i - 2];
        int64_t step_ms = unix_ms[i] + added_ms - unix_ms[i - 1];
        if (!added_ms && step_ms <= 0 && is_about(step_ms + LH_HOUR_MS, usual_ms)) {
            added_ms = LH_HOUR_MS;
            if (!has_warned)
                LH_TRY(reading_warn(reading,
                                    "its clock goes back an hour at row %zu, which is taken for "
                                    "the end of summer time",
                                    i + 1));
            has_warned = true;
        } else if (added_ms && reading->hints->zone && is_about(step_ms - LH_HOUR_MS, usual_ms)) {
            added_ms = 0;
        }
        unix_ms[i] += added_ms;
    }
    return NULL;
}

struct lh_error *row_times_settle(const struct row_times *times, struct reading *reading,
                                  int64_t **unix_ms)
{
    bool is_day_first;
    LH_TRY(choose_order(times, reading, &is_day_first));
    LH_TRY_ALLOC(*unix_ms = LH_NEW(&reading->scratch, int64_t, times->stamps.count));
    for (size_t i = 0; i < times->stamps.count; i++) {
        const struct stamp *stamp = &times->stamps.items[i];
        int64_t local_ms = local_ms_of(stamp, is_day_first);
        int64_t bias_minutes = stamp->has_bias ? stamp->bias_minutes : times->bias_minutes;
        if (stamp->has_bias || times->has_bias)
            (*unix_ms)[i] = local_ms + bias_minutes * MINUTE_MS;
        else
            LH_TRY(reading_local_time(reading, local_ms, &(*unix_ms)[i]));
    }
    return mend_clock(reading, *unix_ms, times->stamps.count);
}
