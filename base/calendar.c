#include "base/calendar.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

struct written_time {
    struct tm fields;
    int milliseconds;
    bool has_zone;
};

/// Reads "HH:MM[:SS[.fff]][zone]" to the end of `text`.
static bool read_clock(const char *text, struct written_time *time)
{
    text = strptime(text, "%H:%M", &time->fields);
    if (text && *text == ':')
        text = strptime(text + 1, "%S", &time->fields);
    if (!text)
        return false;
    if (*text == '.') {
        text++;
        for (int weight = 100; isdigit((unsigned char)*text); weight /= 10)
            time->milliseconds += weight * (*text++ - '0');
    }
    time->has_zone = *text != '\0';
    if (time->has_zone)
        text = strptime(*text == 'z' ? "Z" : text, "%z", &time->fields);
    return text && !*text;
}

static bool read_date_and_clock(const char *text, struct written_time *time)
{
    *time = (struct written_time){0};
    // strptime would put "26-03-01" in the first century.
    text = strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", &time->fields) : NULL;
    if (!text)
        return false;
    // strptime takes 30 February, which timegm would move into March.
    struct tm normal = time->fields;
    timegm(&normal);
    if (normal.tm_mday != time->fields.tm_mday)
        return false;
    return !*text || (strchr("Tt ", *text) && read_clock(text + 1, time));
}

static int64_t to_unix_ms(struct written_time time)
{
    long zone_seconds = time.fields.tm_gmtoff;
    time.fields.tm_isdst = -1;
    time_t seconds = time.has_zone ? timegm(&time.fields) - zone_seconds : mktime(&time.fields);
    return seconds * LH_SECOND_MS + time.milliseconds;
}

static struct written_time local_midnight(int64_t now_unix_ms, int days_ago)
{
    time_t now = now_unix_ms / LH_SECOND_MS;
    struct tm today;
    localtime_r(&now, &today);
    return (struct written_time){.fields = {.tm_year = today.tm_year,
                                            .tm_mon = today.tm_mon,
                                            .tm_mday = today.tm_mday - days_ago}};
}

static bool read_time_ago(const char *text, int64_t *ago_ms)
{
    struct lh_label duration;
    size_t len = strlen(text) - (lh_text_ends_with(text, " ago") ? strlen(" ago") : 0);
    if (len >= sizeof duration.text)
        return false;
    snprintf(duration.text, sizeof duration.text, "%.*s", (int)len, text);
    return lh_succeeded(lh_parse_duration(duration.text, ago_ms));
}

static int64_t writable(int64_t unix_ms)
{
    return LH_MIN(LH_MAX(unix_ms, 0), LH_LATEST_UNIX_MS);
}

struct lh_error *lh_parse_rfc3339(const char *text, int64_t *unix_ms)
{
    struct written_time time;
    if (!read_date_and_clock(text, &time) || !time.has_zone)
        return lh_error_new(LH_MALFORMED, "'%s' is not a time like 2026-03-01T14:00:00Z", text);
    *unix_ms = to_unix_ms(time);
    if (*unix_ms != writable(*unix_ms))
        return lh_error_new(LH_MALFORMED, "'%s' is outside the years 1970 to 9999", text);
    return NULL;
}

struct lh_error *lh_parse_time(const char *text, int64_t now_unix_ms, int64_t *unix_ms)
{
    bool is_yesterday = strcmp(text, "yesterday") == 0;
    struct written_time time = local_midnight(now_unix_ms, is_yesterday);
    int64_t ago_ms = 0;
    if (strcmp(text, "now") == 0 || read_time_ago(text, &ago_ms))
        *unix_ms = LH_MAX(0, now_unix_ms - ago_ms);
    else if (is_yesterday || strcmp(text, "today") == 0 || read_clock(text, &time) ||
             read_date_and_clock(text, &time))
        *unix_ms = writable(to_unix_ms(time));
    else
        return lh_error_new(LH_USAGE, "'%s' is not a time; try '2026-03-01 14:00', yesterday or 2h",
                            text);
    return NULL;
}

struct lh_label lh_format_rfc3339(int64_t unix_ms)
{
    time_t seconds = writable(unix_ms) / LH_SECOND_MS;
    int milliseconds = (int)(writable(unix_ms) % LH_SECOND_MS);
    struct tm fields;
    struct lh_label label;
    size_t len = strftime(label.text, sizeof label.text, "%FT%TZ", gmtime_r(&seconds, &fields));
    if (milliseconds)
        snprintf(label.text + len - 1, sizeof label.text - len, ".%03dZ", milliseconds);
    return label;
}

struct lh_label lh_format_local_time(int64_t unix_ms)
{
    time_t seconds = writable(unix_ms) / LH_SECOND_MS;
    struct tm fields;
    struct lh_label label;
    strftime(label.text, sizeof label.text, "%F %T", localtime_r(&seconds, &fields));
    return label;
}

struct lh_label lh_format_time_between(int64_t from_unix_ms, int64_t to_unix_ms)
{
    return lh_format_duration(LH_MAX(writable(to_unix_ms) - writable(from_unix_ms), 0));
}
