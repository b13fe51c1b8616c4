#include "proto/fleet.h"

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
