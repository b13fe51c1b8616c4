// Where notifications go.
#pragma once

#include "base/vector.h"
#include "proto/notify.pb-c.h"
#include "server/store/store.h"

struct stored_receiver {
    int64_t id; // never used again, unlike a name
    Lh__ReceiverSettings *settings;
    Lh__ReceiverState *state;
};

typedef LH_VECTOR(struct stored_receiver) stored_receivers;

/// By name.
LH_MUST_USE struct lh_error *store_list_receivers(struct transaction *tx, struct lh_arena *arena,
                                                  stored_receivers *receivers);

/// Leaves `receiver->settings` NULL if it has been removed.
LH_MUST_USE struct lh_error *store_get_receiver(struct transaction *tx, struct lh_arena *arena,
                                                int64_t id, struct stored_receiver *receiver);

/// Adds it, or replaces the one of its name.
LH_MUST_USE struct lh_error *store_save_receiver(struct transaction *tx,
                                                 const struct stored_receiver *receiver);

/// With all that it is still owed.
LH_MUST_USE struct lh_error *store_remove_receiver(struct transaction *tx, int64_t id);
