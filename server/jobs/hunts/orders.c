#include "server/jobs/hunts/orders.h"

#include <stdlib.h>

#include "base/units.h"

enum {
    /// A node keeps a deadline in boot time, and converts it anew for each answer.
    SAME_DEADLINE_MS = 3 * LH_SECOND_MS,
    STAGGER_MS = 2 * SAME_DEADLINE_MS,
    FRESH_MS = 5 * LH_SECOND_MS,
};

int64_t order_lasting_bytes(const Lh__ProcessOutcome *seen)
{
    return seen->has_until_unix_ms ? seen->then_sample_bytes : seen->sample_bytes;
}

bool order_is(const Lh__ProcessOutcome *seen, struct order order)
{
    if (seen->sample_bytes != order.sample_bytes ||
        !seen->has_until_unix_ms != !order.until_unix_ms)
        return false;
    return !order.until_unix_ms ||
           llabs(seen->until_unix_ms - order.until_unix_ms) <= SAME_DEADLINE_MS;
}

bool order_is_ours(const struct hunt *hunt, const Lh__HuntTarget *target,
                   const Lh__ProcessOutcome *seen)
{
    if (!target->needs_sweep || !seen->has_until_unix_ms ||
        seen->then_sample_bytes != order_lasting_bytes(target->before))
        return false;
    // With no answer to the order, the node's clock is unknown and the rate must do.
    int64_t until_unix_ms =
        target->has_order_until_unix_ms ? target->order_until_unix_ms : seen->until_unix_ms;
    return order_is(seen, (struct order){hunt->record->hunt->sample_bytes, until_unix_ms});
}

void order_stagger(const struct hunt *hunt, Lh__HuntTarget *target)
{
    target->stagger_ms = 0;
    if (!target->before->has_until_unix_ms)
        return;
    struct order earlier = {target->before->sample_bytes, target->before->until_unix_ms};
    int64_t longest_ms = 0;
    FOR_TARGETS (other, hunt->record) {
        if (!other->stagger_ms || !target_is_on(other, target->shown->node))
            continue;
        if (order_is(other->before, earlier)) {
            target->stagger_ms = other->stagger_ms;
            return;
        }
        longest_ms = LH_MAX(longest_ms, other->stagger_ms);
    }
    target->stagger_ms = longest_ms + STAGGER_MS;
}

static int64_t distance_ms(const struct hunt *hunt, const Lh__HuntTarget *target,
                           const Lh__ProcessOutcome *seen)
{
    return llabs(seen->until_unix_ms - hunt_deadline_unix_ms(hunt, target) -
                 order_skew_ms(hunt, target));
}

Lh__HuntTarget *order_find_parent(const struct hunt *hunt, const char *node,
                                  const Lh__ProcessOutcome *seen)
{
    Lh__HuntTarget *parent = NULL;
    FOR_TARGETS (target, hunt->record) {
        if (!target_is_on(target, node) || !order_is_ours(hunt, target, seen))
            continue;
        // The rate alone is too little to claim a process that the hunt never chose.
        if (!target->has_order_until_unix_ms && distance_ms(hunt, target, seen) > LH_MINUTE_MS)
            continue;
        if (!parent || distance_ms(hunt, target, seen) < distance_ms(hunt, parent, seen))
            parent = target;
    }
    return parent;
}

void order_inherit(Lh__HuntTarget *child, const Lh__HuntTarget *parent,
                   const Lh__ProcessOutcome *seen)
{
    child->before = parent->before;
    child->stagger_ms = parent->stagger_ms;
    child->needs_sweep = true;
    LH_PB_SET(child, changed_unix_ms, parent->changed_unix_ms);
    LH_PB_SET(child, order_until_unix_ms, seen->until_unix_ms);
    child->shown->role = TARGET_ROLE(CHILD);
    child->shown->has_previous_sample_bytes = parent->shown->has_previous_sample_bytes;
    child->shown->previous_sample_bytes = parent->shown->previous_sample_bytes;
    LH_PB_SET(child->shown, sample_bytes, seen->sample_bytes);
}

int64_t order_skew_ms(const struct hunt *hunt, const Lh__HuntTarget *target)
{
    return target->has_order_until_unix_ms
               ? target->order_until_unix_ms - hunt_deadline_unix_ms(hunt, target)
               : 0;
}

struct order order_without_hunt(const struct hunt *hunt, const Lh__HuntTarget *target)
{
    const Lh__ProcessOutcome *before = target->before;
    int64_t left_ms = before->until_unix_ms - order_skew_ms(hunt, target) - hunt->now_unix_ms;
    // No order may be shorter than a second.
    if (before->has_until_unix_ms && left_ms >= LH_SECOND_MS)
        return (struct order){before->sample_bytes, before->until_unix_ms};
    return (struct order){.sample_bytes = order_lasting_bytes(before)};
}

bool order_is_fresh(const struct hunt *hunt, const Lh__HuntTarget *target)
{
    return target->looked_unix_ms && llabs(hunt->now_unix_ms - target->looked_unix_ms) <= FRESH_MS;
}

const char *order_describe(struct hunt *hunt, int64_t sample_bytes)
{
    if (sample_bytes <= 1)
        return sample_bytes == 1 ? "exactly" : "off";
    return hunt_text(hunt, "every %s", lh_format_size(sample_bytes).text);
}
