#include "server/analysis/show/limit.h"

#include "server/analysis/reply_values.h"
#include "server/analysis/show/holdings.h"

enum { MOST_POINTS = 64 };

/// A point's use is `base + sign * value`.
static struct lh_error *add_points(struct lh_arena *arena, const struct lh_series *series,
                                   double base, double sign, Lh__LimitForecast *forecast)
{
    size_t total = series->points.count, count = LH_MIN(total, MOST_POINTS);
    for (size_t i = 0; i < count; i++) {
        size_t index = i ? i * (total - 1) / (count - 1) : 0;
        Lh__GrowthPoint *point = lh_pb_new(arena, &lh__growth_point__descriptor);
        LH_TRY_ALLOC(point && LH_PB_ADD(arena, forecast, points, point));
        forecast->time_unix_ms = point->time_unix_ms = series->points.items[index].time_unix_ms;
        forecast->used_bytes = point->live_bytes =
            whole(fmax(base + sign * series->points.items[index].value, 0));
    }
    return NULL;
}

struct lh_error *limit_forecast(struct lh_arena *arena, const struct lead *lead,
                                Lh__LimitForecast **made)
{
    if (!lead->finding->has_seconds_to_limit)
        return NULL;
    const struct lh_fleet *fleet = lead->inquiry->fleet;
    const struct lh_history *process = lead->countdown->process;
    bool is_cgroup = lh_fleet_headroom(fleet, process).is_cgroup;
    const struct lh_counters *counters =
        is_cgroup ? &process->counters : &lh_fleet_node(fleet, process->node)->counters;
    double limit =
        lh_counters_latest(counters, is_cgroup ? LH_COUNTER_CGROUP_LIMIT : LH_COUNTER_NODE_TOTAL);
    if (isnan(limit))
        return NULL;
    Lh__LimitForecast *forecast = *made = lh_pb_new(arena, &lh__limit_forecast__descriptor);
    LH_TRY_ALLOC(forecast);
    forecast->node = lead->finding->limit_node;
    if (process->pid)
        LH_PB_SET(forecast, pid, process->pid);
    forecast->limit_bytes = whole(limit);
    forecast->bytes_per_hour = whole(3600 * lead->countdown->bytes_per_s);
    forecast->seconds_to_limit = lead->finding->seconds_to_limit;
    if (is_cgroup)
        return add_points(arena, lh_counters_find(counters, LH_COUNTER_CGROUP_USED), 0, 1,
                          forecast);
    forecast->scope = LH__LIMIT_FORECAST__SCOPE__NODE;
    return add_points(arena, lh_counters_find(counters, LH_COUNTER_NODE_AVAILABLE), limit, -1,
                      forecast);
}
