#include "server/jobs/schedules/cron.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

// 29 February on a given weekday can be 40 years away, across a century.
enum { MOST_BYTES = 512, MOST_DAYS_SEARCHED = 41 * 366, NO_VALUE = -1, SUNDAY_AS_SEVEN = 7 };

static const char *const month_names[] = {"january",  "february", "march",  "april",     "may",
                                          "june",     "july",     "august", "september", "october",
                                          "november", "december", NULL};
static const char *const weekday_names[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                            "thursday", "friday", "saturday", NULL};

static const struct field {
    const char *name;
    int least, most;
    const char *const *names; // from `least` on
    const char *allowed;
} fields[CRON_FIELD_COUNT] = {
    [CRON_MINUTE] = {"minute", 0, 59, NULL, "0 to 59"},
    [CRON_HOUR] = {"hour", 0, 23, NULL, "0 to 23"},
    [CRON_DAY] = {"day-of-month", 1, 31, NULL, "1 to 31"},
    [CRON_MONTH] = {"month", 1, 12, month_names, "1 to 12, or jan to dec"},
    [CRON_WEEKDAY] = {"day-of-week", 0, 7, weekday_names, "0 to 7, or sun to sat"},
};

static const char *const nicknames[] = {"@hourly",  "@daily",  "@midnight", "@weekly",
                                        "@monthly", "@yearly", "@annually"};
static const char *const meanings[LH_COUNT(nicknames)] = {
    "0 * * * *", "0 0 * * *", "0 0 * * *", "0 0 * * 0", "0 0 1 * *", "0 0 1 1 *", "0 0 1 1 *"};

static bool has(const struct cron *cron, enum cron_field field, int value)
{
    return cron->values[field] >> value & 1;
}

static int number_of(const char *text)
{
    size_t len = strlen(text);
    return len && len <= 4 && strspn(text, DIGITS) == len ? atoi(text) : NO_VALUE;
}

static struct lh_error *parse_value(const struct field *field, const char *text, int *value)
{
    *value = number_of(text);
    for (int i = 0; field->names && field->names[i] && strlen(text) >= 3; i++)
        if (strncasecmp(field->names[i], text, strlen(text)) == 0)
            *value = field->least + i;
    if (!*text)
        return lh_error_new(LH_USAGE, "a value is missing");
    if (*value < field->least || *value > field->most)
        return lh_error_new(LH_USAGE, "'%s' is not one of %s", text, field->allowed);
    return NULL;
}

/// "*", "N" or "N-M", with or without "/STEP". It cuts `part` up.
static struct lh_error *parse_part(const struct field *field, char *part, uint64_t *values)
{
    char *step_text = part, *last_text = strsep(&step_text, "/");
    int first = field->least, last = field->most, step = step_text ? number_of(step_text) : 1;
    if (strcmp(last_text, "*") != 0) {
        LH_TRY(parse_value(field, strsep(&last_text, "-"), &first));
        if (last_text)
            LH_TRY(parse_value(field, last_text, &last));
        else if (!step_text)
            last = first;
    }
    if (field == &fields[CRON_WEEKDAY] && first && !last)
        last = SUNDAY_AS_SEVEN;
    if (first > last)
        return lh_error_new(LH_USAGE, "the range runs backwards; write %d-%d,%d-%d", first,
                            field->most, field->least, last);
    int most_step = field->most - field->least + 1;
    if (step < 1 || step > most_step)
        return lh_error_new(LH_USAGE, "the step must be 1 to %d", most_step);
    for (int value = LH_MAX(first, 0); value <= last; value += step)
        *values |= UINT64_C(1) << value;
    return NULL;
}

static struct lh_error *parse_field(const struct field *field, char *text, uint64_t *values)
{
    for (char *part; (part = strsep(&text, ","));) {
        char cut[MOST_BYTES + 1];
        snprintf(cut, sizeof cut, "%s", part);
        struct lh_error *err = parse_part(field, cut, values);
        if (err)
            return lh_error_wrap(err, "the %s field, at '%s'", field->name, part);
    }
    return NULL;
}

static bool takes_day(const struct cron *cron, int64_t days)
{
    struct lh_date date = lh_date_of_days(days);
    bool by_date = has(cron, CRON_DAY, date.day);
    bool by_weekday = has(cron, CRON_WEEKDAY, lh_weekday(days));
    return has(cron, CRON_MONTH, date.month) &&
           (cron->takes_either_day ? by_date || by_weekday : by_date && by_weekday);
}

/// In seconds on a wall clock, counted as if it showed UTC.
static int64_t first_match_after(const struct cron *cron, int64_t wall_s)
{
    enum { DAY_MINUTES = 24 * 60 };
    int64_t from = lh_floor_divide(wall_s, LH_MINUTE_S) + 1;
    int64_t first_day = lh_floor_divide(from, DAY_MINUTES);
    for (int64_t day = first_day; day < first_day + MOST_DAYS_SEARCHED; day++) {
        if (!takes_day(cron, day))
            continue;
        for (int minute = (int)LH_MAX(from - day * DAY_MINUTES, 0); minute < DAY_MINUTES; minute++)
            if (has(cron, CRON_HOUR, minute / 60) && has(cron, CRON_MINUTE, minute % 60))
                return day * LH_DAY_S + minute * LH_MINUTE_S;
    }
    return CRON_NEVER;
}

static struct lh_error *parse_nickname(const char *word, struct cron *cron)
{
    for (size_t i = 0; i < LH_COUNT(nicknames); i++)
        if (strcasecmp(word, nicknames[i]) == 0)
            return cron_parse(meanings[i], cron);
    return lh_error_new(LH_USAGE,
                        "'%s' is not one of @hourly, @daily, @weekly, @monthly or @yearly", word);
}

struct lh_error *cron_parse(const char *text, struct cron *cron)
{
    char copy[MOST_BYTES + 1], *words[CRON_FIELD_COUNT], *rest;
    if (snprintf(copy, sizeof copy, "%s", text) > MOST_BYTES)
        return lh_error_new(LH_USAGE, "it is longer than %d bytes", MOST_BYTES);
    size_t count = 0;
    for (char *word = strtok_r(copy, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest))
        if (count++ < CRON_FIELD_COUNT)
            words[count - 1] = word;
    if (count == 1 && *words[0] == '@')
        return parse_nickname(words[0], cron);
    if (count != CRON_FIELD_COUNT)
        return lh_error_new(LH_USAGE,
                            "it has %zu field%s and needs 5, in quotes: minute, hour, "
                            "day-of-month, month and day-of-week, as in '0 3 * * *'",
                            count, lh_plural(count));
    *cron =
        (struct cron){.takes_either_day = *words[CRON_DAY] != '*' && *words[CRON_WEEKDAY] != '*'};
    for (size_t i = 0; i < CRON_FIELD_COUNT; i++)
        LH_TRY(parse_field(&fields[i], words[i], &cron->values[i]));
    cron->values[CRON_WEEKDAY] |= has(cron, CRON_WEEKDAY, SUNDAY_AS_SEVEN);
    if (first_match_after(cron, 0) == CRON_NEVER)
        return lh_error_new(LH_USAGE, "it would never fire: no month in the month field has a day "
                                      "that is in the day-of-month field");
    return NULL;
}

struct lh_error *cron_of_daily(const char *time, struct lh_label *expression)
{
    size_t hour_len = strspn(time, DIGITS);
    if (hour_len < 1 || hour_len > 2 || time[hour_len] != ':' || strlen(time) != hour_len + 3 ||
        number_of(time + hour_len + 1) == NO_VALUE)
        return lh_error_new(LH_USAGE, "'%.64s' is not a time of day like 03:00 or 17:30", time);
    int hour = atoi(time), minute = atoi(time + hour_len + 1);
    if (hour > fields[CRON_HOUR].most)
        return lh_error_new(LH_USAGE, "the hour of '%s' is not one of 0 to 23", time);
    if (minute > fields[CRON_MINUTE].most)
        return lh_error_new(LH_USAGE, "the minute of '%s' is not one of 0 to 59", time);
    snprintf(expression->text, sizeof expression->text, "%d %d * * *", minute, hour);
    return NULL;
}

/// The latest time that the zone's clocks have shown so far.
static int64_t high_water_s(const struct lh_zone *zone, int64_t unix_s)
{
    int64_t wall_s = INT64_MIN;
    for (int64_t from_s = unix_s - 2 * LH_MOST_ZONE_OFFSET_S; from_s <= unix_s;) {
        struct lh_zone_span span = lh_zone_at(zone, from_s);
        wall_s = LH_MAX(wall_s, LH_MIN(span.until_unix_s - 1, unix_s) + span.offset_s);
        from_s = span.until_unix_s;
    }
    return wall_s;
}

int64_t cron_next(const struct cron *cron, const struct lh_zone *zone, int64_t after_unix_ms)
{
    bool keeps_pace = cron->values[CRON_HOUR] == (UINT64_C(1) << 24) - 1;
    int64_t after_s = LH_MIN(LH_MAX(after_unix_ms, 0), LH_LATEST_UNIX_MS) / LH_SECOND_MS;
    int64_t wall_s = keeps_pace ? 0 : first_match_after(cron, high_water_s(zone, after_s));
    int64_t horizon_s = after_s + (int64_t)MOST_DAYS_SEARCHED * LH_DAY_S;
    for (int64_t from_s = after_s + 1; from_s < horizon_s;) {
        struct lh_zone_span span = lh_zone_at(zone, from_s);
        if (keeps_pace)
            wall_s = first_match_after(cron, from_s - 1 + span.offset_s);
        if (wall_s == CRON_NEVER)
            break;
        int64_t unix_s = LH_MAX(wall_s - span.offset_s, from_s);
        if (unix_s < span.until_unix_s)
            return unix_s * LH_SECOND_MS;
        from_s = span.until_unix_s;
    }
    return CRON_NEVER;
}
