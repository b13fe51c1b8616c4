#include "server/formats/export/series_walk.h"

#include "base/text.h"

int series_compare(const void *left, const void *right)
{
    const struct lh_series *a = left, *b = right;
    return a->counter != b->counter ? LH_COMPARE(a->counter, b->counter)
                                    : lh_text_compare(a->detail, b->detail);
}

int64_t series_first_time(const struct lh_series *series, size_t count)
{
    int64_t time_unix_ms = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (series[i].points.count)
            time_unix_ms = LH_MIN(time_unix_ms, series[i].points.items->time_unix_ms);
    return time_unix_ms;
}

bool series_take(struct lh_series *series, int64_t time_unix_ms, struct lh_point *point)
{
    if (!series->points.count || series->points.items->time_unix_ms != time_unix_ms)
        return false;
    *point = *series->points.items++;
    series->points.count--;
    return true;
}
