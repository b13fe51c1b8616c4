// What the dominator tree says: how much each group keeps alive, and which single blocks keep most.
#pragma once

#include "agent/graph/holdings.h"

enum { RETENTION_MOST_RETAINERS = 20 };

struct retainer {
    uint32_t node, count;
    uint64_t bytes;
};

struct retention {
    /// For each group, the weight of all members that are its held blocks or that those dominate.
    uint64_t *group_bytes;
    /// Heaviest first. Left out are a block that one of its own label dominates, so that a list is
    /// its head; one that is little more than a holder of another retainer, whose path shows it;
    /// and one that retains less than a thousandth of what is held.
    struct retainer retainers[RETENTION_MOST_RETAINERS];
    uint32_t retainer_count;
};

/// `groups` has that of each node, or is NULL in the compact form.
LH_MUST_USE struct lh_error *retention_find(struct lh_arena *arena, const struct heap_graph *heap,
                                            const uint32_t *groups, struct retention *retention);
