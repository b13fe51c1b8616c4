#include "proto/counters.h"

#include <math.h>

#include "base/text.h"

static const struct {
    const char *name;
    enum lh_unit unit;
} known[] = {
#define DESCRIBE(number, id, name, unit) [number] = {name, LH_UNIT_##unit},
    LH_PROCESS_COUNTERS(DESCRIBE) LH_NODE_COUNTERS(DESCRIBE)
#undef DESCRIBE
};

const char *lh_counter_name(enum lh_counter counter)
{
    return (size_t)counter < LH_COUNT(known) ? known[counter].name : NULL;
}

enum lh_unit lh_counter_unit(enum lh_counter counter)
{
    return (size_t)counter < LH_COUNT(known) ? known[counter].unit : LH_UNIT_NONE;
}

bool lh_counter_is_cumulative(enum lh_counter counter)
{
    return counter == LH_COUNTER_MINOR_FAULTS || counter == LH_COUNTER_MAJOR_FAULTS ||
           (counter >= LH_COUNTER_GEN0_COLLECTIONS && counter <= LH_COUNTER_FAULTS) ||
           (counter >= LH_COUNTER_NODE_SWAPPED_IN && counter <= LH_COUNTER_NODE_FAULTS);
}

enum lh_counter lh_counter_parse(const char *name, const char **detail)
{
    size_t len = strcspn(name, ":");
    *detail = name[len] ? name + len + 1 : NULL;
    for (size_t i = 0; i < LH_COUNT(known); i++)
        if (known[i].name && strncmp(known[i].name, name, len) == 0 && !known[i].name[len])
            return (enum lh_counter)i;
    return LH_COUNTER_OTHER;
}

static bool detail_suits(enum lh_counter counter, const char *detail)
{
    bool has_kinds = counter == LH_COUNTER_OPEN_PILE || counter == LH_COUNTER_NODE_SLAB_CACHE;
    return has_kinds ? detail && *detail : !detail;
}

struct lh_error *lh_counters_add(struct lh_arena *arena, struct lh_counters *counters,
                                 enum lh_counter counter, const char *detail, struct lh_point point)
{
    for (size_t i = 0; i < counters->series.count; i++) {
        struct lh_series *series = &counters->series.items[i];
        if (series->counter == counter && lh_text_equal(series->detail, detail)) {
            LH_TRY_ALLOC(LH_PUSH(arena, &series->points, point));
            return NULL;
        }
    }
    struct lh_series series = {.counter = counter, .name = lh_counter_name(counter)};
    if (!series.name || (detail && counters->series.count >= LH_MOST_SERIES) ||
        !detail_suits(counter, detail))
        return NULL;
    if (detail) {
        LH_TRY_ALLOC(series.name = lh_arena_printf(arena, "%s:%s", series.name, detail));
        series.detail = strchr(series.name, ':') + 1;
    }
    LH_TRY_ALLOC(LH_PUSH(arena, &series.points, point) &&
                 LH_PUSH(arena, &counters->series, series));
    return NULL;
}

static bool is_same_series(const struct lh_series *a, const struct lh_series *b)
{
    return a->counter == b->counter && lh_text_equal(a->detail, b->detail) &&
           (a->counter != LH_COUNTER_OTHER || lh_text_equal(a->name, b->name));
}

struct lh_error *lh_counters_merge(struct lh_arena *arena, struct lh_counters *counters,
                                   const struct lh_series *given)
{
    size_t at = 0;
    while (at < counters->series.count && !is_same_series(&counters->series.items[at], given))
        at++;
    if (at == counters->series.count) {
        if (given->detail && at >= LH_MOST_SERIES)
            return NULL;
        struct lh_series added = {.counter = given->counter};
        LH_TRY_ALLOC((added.name = lh_arena_strdup(arena, given->name)) &&
                     (!given->detail || (added.detail = lh_arena_strdup(arena, given->detail))) &&
                     LH_RESERVE(arena, &added.points, given->points.count) &&
                     LH_PUSH(arena, &counters->series, added));
    }
    struct lh_series *series = &counters->series.items[at];
    LH_TRY_ALLOC(LH_RESERVE(arena, &series->points, given->points.count));
    for (size_t i = 0; i < given->points.count; i++)
        series->points.items[series->points.count++] = given->points.items[i];
    return NULL;
}

static int oldest_first(const void *left, const void *right)
{
    const struct lh_point *a = left, *b = right;
    int order = LH_COMPARE(a->time_unix_ms, b->time_unix_ms);
    return order ? order : LH_COMPARE(a->value, b->value);
}

void lh_counters_order(struct lh_counters *counters)
{
    for (size_t i = 0; i < counters->series.count; i++) {
        struct lh_series *series = &counters->series.items[i];
        struct lh_point *points = series->points.items;
        lh_sort(points, series->points.count, sizeof *points, oldest_first);
        size_t kept = 0;
        for (size_t j = 0; j < series->points.count; j++)
            if (!kept || points[kept - 1].time_unix_ms != points[j].time_unix_ms)
                points[kept++] = points[j];
        series->points.count = kept;
    }
}

void lh_counters_keep(struct lh_counters *counters, int64_t since_unix_ms, int64_t until_unix_ms)
{
    size_t series_kept = 0;
    for (size_t i = 0; i < counters->series.count; i++) {
        struct lh_series series = counters->series.items[i];
        size_t end = lh_series_count_until(&series, until_unix_ms);
        series.points.count = 0;
        for (size_t j = 0; j < end; j++)
            if (series.points.items[j].time_unix_ms >= since_unix_ms)
                series.points.items[series.points.count++] = series.points.items[j];
        if (series.points.count)
            counters->series.items[series_kept++] = series;
    }
    counters->series.count = series_kept;
}

const struct lh_series *lh_counters_find(const struct lh_counters *counters,
                                         enum lh_counter counter)
{
    for (size_t i = 0; i < counters->series.count; i++)
        if (counters->series.items[i].counter == counter)
            return &counters->series.items[i];
    return NULL;
}

static struct lh_point newest(const struct lh_counters *counters, enum lh_counter counter)
{
    const struct lh_series *series = lh_counters_find(counters, counter);
    return series ? series->points.items[series->points.count - 1] : (struct lh_point){0, NAN};
}

double lh_counters_latest(const struct lh_counters *counters, enum lh_counter counter)
{
    return newest(counters, counter).value;
}

double lh_counters_limit(const struct lh_counters *counters, enum lh_counter limit,
                         enum lh_counter use)
{
    struct lh_point point = newest(counters, limit);
    return point.time_unix_ms >= newest(counters, use).time_unix_ms ? point.value : NAN;
}

static double rise_of(const struct lh_counters *counters, enum lh_counter counter)
{
    const struct lh_series *series = lh_counters_find(counters, counter);
    return series ? newest(counters, counter).value - series->points.items[0].value : 0;
}

double lh_counters_growth(const struct lh_counters *counters)
{
    bool has_private = lh_counters_find(counters, LH_COUNTER_PRIVATE); // a log may not
    return rise_of(counters, has_private ? LH_COUNTER_PRIVATE : LH_COUNTER_RESIDENT) -
           rise_of(counters, LH_COUNTER_NODE_AVAILABLE);
}

double lh_counters_any_growth(const struct lh_counters *counters)
{
    // By these, a process that nears a usual limit weighs as much as one that gains a GiB or more.
    enum { FILE_BYTES = 1 << 20, THREAD_BYTES = 1 << 20, MAPPING_BYTES = 1 << 14 };
    double memory = lh_counters_growth(counters);
    double files = FILE_BYTES * rise_of(counters, LH_COUNTER_OPEN_FILES);
    double threads = THREAD_BYTES * rise_of(counters, LH_COUNTER_THREADS);
    double mappings = MAPPING_BYTES * rise_of(counters, LH_COUNTER_MAPPINGS);
    double most = LH_MAX(memory, files);
    most = LH_MAX(most, threads);
    return LH_MAX(most, mappings);
}

size_t lh_series_count_until(const struct lh_series *series, int64_t until_unix_ms)
{
    size_t count = series ? series->points.count : 0;
    while (count && series->points.items[count - 1].time_unix_ms > until_unix_ms)
        count--;
    return count;
}
