#include "agent/triggers/trigger_set.h"

#include "base/text.h"

enum { MOST_BYTES = LH_MIB, MOST_REASON_BYTES = 200 };

void trigger_set_deinit(struct trigger_set *set)
{
    lh_arena_deinit(&set->arena);
}

const Lh__Trigger *trigger_set_find(const struct trigger_set *set, uint64_t id)
{
    for (size_t i = 0; i < set->held.count; i++)
        if (set->held.items[i]->id == id)
            return set->held.items[i];
    return NULL;
}

static struct lh_error *sort_in(struct trigger_set *set, Lh__Trigger *trigger,
                                const char *dump_refusal)
{
    struct lh_arena *arena = &set->arena;
    struct lh_error *flaw = lh_trigger_check(trigger);
    if (!flaw && (!trigger->has_id || trigger_set_find(set, trigger->id)))
        flaw = lh_error_new(LH_MALFORMED, "it has no id of its own");
    if (!flaw && trigger->action == LH__TRIGGER__ACTION__DUMP && dump_refusal)
        flaw = lh_error_new(LH_DENIED, "%s", dump_refusal);
    if (!flaw) {
        LH_TRY_ALLOC(LH_PUSH(arena, &set->held, trigger) &&
                     LH_PB_ADD(arena, set->holding, held, trigger->id));
        return NULL;
    }
    char *reason = lh_text_clean_copy(arena, flaw->message, MOST_REASON_BYTES);
    lh_error_free(flaw);
    Lh__IgnoredTrigger *ignored = lh_pb_new(arena, &lh__ignored_trigger__descriptor);
    LH_TRY_ALLOC(reason && ignored && LH_PB_ADD(arena, set->holding, ignored, ignored));
    ignored->id = trigger->id;
    ignored->reason = reason;
    return NULL;
}

struct lh_error *trigger_set_init(struct trigger_set *set, const Lh__TriggerSet *sent,
                                  const char *dump_refusal)
{
    *set = (struct trigger_set){0};
    if (sent->n_triggers > LH_MAX_TRIGGERS || lh__trigger_set__get_packed_size(sent) > MOST_BYTES)
        return lh_error_new(LH_LIMIT, "an agent holds at most %d triggers, of %s in all",
                            LH_MAX_TRIGGERS, lh_format_size(MOST_BYTES).text);
    LH_TRY(lh_pb_copy(&set->arena, &sent->base, &set->sent));
    LH_TRY_ALLOC(set->holding = lh_pb_new(&set->arena, &lh__trigger_holding__descriptor));
    set->holding->digest = sent->digest;
    for (size_t i = 0; i < set->sent->n_triggers; i++)
        LH_TRY(sort_in(set, set->sent->triggers[i], dump_refusal));
    return NULL;
}

bool trigger_set_needs_limits(const struct trigger_set *set)
{
    for (size_t i = 0; i < set->held.count; i++)
        if (set->held.items[i]->has_percent_of_limit)
            return true;
    return false;
}
