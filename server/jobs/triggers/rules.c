#include "server/jobs/triggers/rules.h"

#include "base/hash.h"
#include "base/text.h"

static bool has_label(const struct trigger_holder *holder, const char *label)
{
    for (size_t i = 0; i < holder->label_count; i++)
        if (lh_text_equal(holder->labels[i], label))
            return true;
    return false;
}

bool trigger_selects_node(const Lh__Trigger *trigger, const struct trigger_holder *holder)
{
    const Lh__Selection *select = trigger->select;
    for (size_t i = 0; i < select->n_labels; i++)
        if (!has_label(holder, select->labels[i]))
            return false;
    return !select->node || lh_text_equal(select->node, holder->node);
}

uint64_t trigger_digest(const stored_triggers *triggers, const struct trigger_holder *holder)
{
    // A trigger never changes, so its id stands for it.
    uint64_t digest = 0;
    for (size_t i = 0; i < triggers->count; i++)
        if (trigger_selects_node(triggers->items[i], holder))
            digest = lh_hash_add(digest, triggers->items[i]->id) | 1;
    return digest;
}

bool trigger_is_held(const Lh__Trigger *trigger, const struct trigger_holder *holder,
                     const char **why_not)
{
    const Lh__TriggerHolding *holding = holder->holding;
    for (size_t i = 0; holding && i < holding->n_held; i++)
        if (holding->held[i] == trigger->id)
            return true;
    for (size_t i = 0; holding && i < holding->n_ignored; i++)
        if (holding->ignored[i]->id == trigger->id)
            *why_not = holding->ignored[i]->reason;
    return false;
}

enum firing_step firing_decide(const struct firing_facts *facts, int64_t now_unix_ms)
{
    int64_t waited_ms = now_unix_ms - facts->arrived_unix_ms;
    // Either way round, in case the clock was set back.
    if (facts->lacks_snapshot && waited_ms < TRIGGER_SNAPSHOT_PATIENCE_MS &&
        waited_ms > -TRIGGER_SNAPSHOT_PATIENCE_MS)
        return FIRING_WAITS;
    if (facts->trigger->action != LH__TRIGGER__ACTION__HUNT)
        return FIRING_NEEDS_NO_HUNT;
    if (facts->leader && facts->leader->hunt_id)
        return FIRING_JOINS_HUNT;
    return now_unix_ms - facts->fired_unix_ms > TRIGGER_STALE_MS ? FIRING_IS_STALE
                                                                 : FIRING_STARTS_HUNT;
}

bool firing_leads(const struct firing_facts *facts, enum firing_step step, bool has_hunt)
{
    return !facts->leader || (step == FIRING_STARTS_HUNT && has_hunt);
}
