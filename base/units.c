#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/// Beyond this a double no longer holds every integer.
#define LARGEST_QUANTITY 9e15

struct unit {
    const char *names; // separated and ended by spaces
    int64_t scale;
};

static const struct unit size_units[] = {
    {" b ", 1},
    {"k kb kib ", INT64_C(1) << 10},
    {"m mb mib ", INT64_C(1) << 20},
    {"g gb gib ", INT64_C(1) << 30},
    {"t tb tib ", INT64_C(1) << 40},
    {NULL, 0},
};

static const struct unit duration_units[] = {
    {"ms ", 1},
    {"s sec second seconds ", LH_SECOND_MS},
    {"m min minute minutes ", LH_MINUTE_MS},
    {"h hour hours ", LH_HOUR_MS},
    {"d day days ", LH_DAY_MS},
    {"w week weeks ", 7 * LH_DAY_MS},
    {NULL, 0},
};

static int64_t scale_of(const struct unit *units, const char *word, size_t len)
{
    for (; units->names; units++)
        for (const char *name = units->names; *name; name = strchr(name, ' ') + 1)
            if (strncasecmp(name, word, len) == 0 && name[len] == ' ')
                return units->scale;
    return 0;
}

/// Adds the number and unit at `*text` to `total`, and moves past them. The locale plays no part.
static bool add_quantity(const char **text, const struct unit *units, double *total)
{
    const char *at = *text;
    double value = 0, divisor = 1;
    size_t digits = 0, letters = 0;
    for (; isdigit((unsigned char)*at); digits++)
        value = 10 * value + (*at++ - '0');
    if (*at == '.')
        for (at++; isdigit((unsigned char)*at); digits++) {
            value = 10 * value + (*at++ - '0');
            divisor *= 10;
        }
    at += strspn(at, " ");
    while (isalpha((unsigned char)at[letters]))
        letters++;
    int64_t scale = scale_of(units, at, letters);
    *total += value * (double)scale / divisor;
    *text = at + letters + strspn(at + letters, " ");
    return digits && scale && *total <= LARGEST_QUANTITY;
}

struct lh_error *lh_parse_count(const char *text, int64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return lh_error_new(LH_USAGE, "'%s' is not a whole number", text);
    return NULL;
}

struct lh_error *lh_parse_size(const char *text, int64_t *bytes)
{
    const char *at = text;
    double total = 0;
    if (!add_quantity(&at, size_units, &total) || *at)
        return lh_error_new(LH_USAGE, "'%s' is not a size; try 4096, 512K or 1.5GiB", text);
    *bytes = (int64_t)(total + 0.5);
    return NULL;
}

struct lh_error *lh_parse_duration(const char *text, int64_t *duration_ms)
{
    const char *at = text;
    double total = 0;
    do {
        if (!add_quantity(&at, duration_units, &total))
            return lh_error_new(LH_USAGE, "'%s' is not a duration; try 90s, 5m or 2d", text);
    } while (*at);
    *duration_ms = (int64_t)(total + 0.5);
    return NULL;
}

static struct lh_label format_size(int64_t bytes, const char *plus)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = bytes < 0 ? -(double)bytes : (double)bytes;
    size_t unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1024;
    struct lh_label label;
    snprintf(label.text, sizeof label.text, "%s%.*f %s", bytes < 0 ? "-" : plus,
             unit && value < 9.95, value, names[unit]);
    return label;
}

struct lh_label lh_format_size(int64_t bytes)
{
    return format_size(bytes, "");
}

struct lh_label lh_format_size_change(int64_t bytes)
{
    return format_size(bytes, bytes ? "+" : "");
}

struct lh_label lh_format_count(int64_t count)
{
    char plain[24];
    int len = snprintf(plain, sizeof plain, "%" PRId64, count);
    struct lh_label label = {0};
    for (int from = 0, to = 0; from < len; from++) {
        if (from > (count < 0) && (len - from) % 3 == 0)
            label.text[to++] = ',';
        label.text[to++] = plain[from];
    }
    return label;
}

struct lh_label lh_format_duration(int64_t duration_ms)
{
    static const struct {
        int64_t from_ms, scale;
        const char *name;
    } steps[] = {
        {2 * LH_DAY_MS, LH_DAY_MS, "days"},
        {2 * LH_HOUR_MS, LH_HOUR_MS, "h"},
        {2 * LH_MINUTE_MS, LH_MINUTE_MS, "min"},
        {LH_SECOND_MS, LH_SECOND_MS, "s"},
        {INT64_MIN, 1, "ms"},
    };
    size_t step = 0;
    while (duration_ms < steps[step].from_ms)
        step++;
    struct lh_label label;
    snprintf(label.text, sizeof label.text, "%.0f %s",
             (double)duration_ms / (double)steps[step].scale, steps[step].name);
    return label;
}
