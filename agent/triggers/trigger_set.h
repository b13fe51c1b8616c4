// The triggers that a server has sent, sorted into those that this agent can hold and the others.
// Pure.
#pragma once

#include "proto/trigger.h"

/// Zeroed, it may be given to trigger_set_deinit. It may be moved by assignment.
struct trigger_set {
    struct lh_arena arena;
    Lh__TriggerSet *sent; // whole, so that an upgraded agent can hold what this one ignores
    LH_VECTOR(Lh__Trigger *) held;
    Lh__TriggerHolding *holding;
};

/// Copies `sent`. It fails only for a set that is too large. Deinit `set` after a failure too.
/// Given a `dump_refusal`, it ignores the triggers that dump, for that reason.
LH_MUST_USE struct lh_error *trigger_set_init(struct trigger_set *set, const Lh__TriggerSet *sent,
                                              const char *dump_refusal);
void trigger_set_deinit(struct trigger_set *set);

/// NULL for an id that is not held.
const Lh__Trigger *trigger_set_find(const struct trigger_set *set, uint64_t id);

/// Whether any threshold is a share of the memory limit.
bool trigger_set_needs_limits(const struct trigger_set *set);
