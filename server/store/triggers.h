// The triggers, and which of them each node last said that it holds.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

typedef LH_VECTOR(Lh__Trigger *) stored_triggers;

/// `*is_new` is false, and nothing changes, if its name is taken.
LH_MUST_USE struct lh_error *store_add_trigger(struct transaction *tx, const Lh__Trigger *trigger,
                                               bool *is_new);

/// With its firings.
LH_MUST_USE struct lh_error *store_remove_trigger(struct transaction *tx, uint64_t id);

/// In order of name.
LH_MUST_USE struct lh_error *store_list_triggers(struct transaction *tx, struct lh_arena *arena,
                                                 stored_triggers *list);

LH_MUST_USE struct lh_error *store_put_holding(struct transaction *tx, const char *node,
                                               const Lh__TriggerHolding *holding);

struct trigger_holder {
    char *node;
    char **labels;
    size_t label_count;
    Lh__TriggerHolding *holding; // NULL if its agent has never spoken of triggers
};

typedef LH_VECTOR(struct trigger_holder) trigger_holders;

/// Every node, in order of name.
LH_MUST_USE struct lh_error *store_list_holders(struct transaction *tx, struct lh_arena *arena,
                                                trigger_holders *list);
