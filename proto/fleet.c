#include "proto/fleet.h"

#include <math.h>

#include "base/text.h"

void lh_fleet_deinit(struct lh_fleet *fleet)
{
    lh_map_deinit(&fleet->stacks);
    lh_arena_deinit(&fleet->arena);
    *fleet = (struct lh_fleet){.arena = fleet->arena};
}

const struct lh_stack *lh_fleet_stack(const struct lh_fleet *fleet, uint64_t id)
{
    static const struct lh_stack unknown = {.truncated = true};
    const struct lh_stack *stack = lh_map_get(&fleet->stacks, id);
    return stack ? stack : &unknown;
}

const struct lh_node_history *lh_fleet_node(const struct lh_fleet *fleet, const char *name)
{
    for (size_t i = 0; i < fleet->nodes.count; i++)
        if (lh_text_equal(fleet->nodes.items[i].name, name))
            return &fleet->nodes.items[i];
    return NULL;
}

int64_t lh_history_end_unix_ms(const struct lh_history *process)
{
    if (process->ended_unix_ms)
        return process->ended_unix_ms;
    size_t count = process->snapshots.count;
    int64_t seen_unix_ms = count ? process->snapshots.items[count - 1].time_unix_ms : 0;
    for (size_t i = 0; i < process->counters.series.count; i++) {
        const struct lh_series *series = &process->counters.series.items[i];
        seen_unix_ms =
            LH_MAX(seen_unix_ms, series->points.items[series->points.count - 1].time_unix_ms);
    }
    return seen_unix_ms;
}

struct lh_headroom lh_fleet_headroom(const struct lh_fleet *fleet, const struct lh_history *process)
{
    const struct lh_node_history *node = lh_fleet_node(fleet, process->node);
    double on_node = node ? lh_counters_latest(&node->counters, LH_COUNTER_NODE_AVAILABLE) : NAN;
    double in_cgroup =
        lh_counters_limit(&process->counters, LH_COUNTER_CGROUP_LIMIT, LH_COUNTER_CGROUP_USED) -
        lh_counters_latest(&process->counters, LH_COUNTER_CGROUP_USED);
    if (isnan(in_cgroup) || on_node < in_cgroup)
        return (struct lh_headroom){.bytes = on_node};
    return (struct lh_headroom){.bytes = LH_MAX(in_cgroup, 0), .is_cgroup = true};
}
