// Events, and what is still to be delivered to each receiver.
#pragma once

#include "base/vector.h"
#include "proto/notify.pb-c.h"
#include "server/store/store.h"

typedef LH_VECTOR(Lh__Event *) stored_events;

/// Does nothing if an event has this key.
LH_MUST_USE struct lh_error *store_add_event(struct transaction *tx, const Lh__Event *event);

/// The oldest events that have not yet been given to their receivers.
LH_MUST_USE struct lh_error *store_unrouted_events(struct transaction *tx, struct lh_arena *arena,
                                                   int64_t most, stored_events *events);
