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
