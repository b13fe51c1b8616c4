// Events, what is still to be delivered to each receiver, and the alerts that are firing.
// An event is routed once: it joins the queue of each receiver that wants it.
#pragma once

#include "base/vector.h"
#include "proto/notify.pb-c.h"
#include "server/store/store.h"

/// So many events' keys are remembered, and so many alerts kept firing.
enum { STORE_MAX_EVENT_KEYS = 20000, STORE_MAX_ALERTS = 2000 };

typedef LH_VECTOR(Lh__Event *) stored_events;

/// Does nothing if an event has this key.
LH_MUST_USE struct lh_error *store_add_event(struct transaction *tx, const Lh__Event *event);

/// The oldest events that have not yet been routed.
LH_MUST_USE struct lh_error *store_unrouted_events(struct transaction *tx, struct lh_arena *arena,
                                                   int64_t most, stored_events *events);
LH_MUST_USE struct lh_error *store_set_routed(struct transaction *tx, const Lh__Event *event);

/// Keeps only the keys of events that nobody is owed, and only the newest of those.
LH_MUST_USE struct lh_error *store_sweep_events(struct transaction *tx);

/// One event in one receiver's queue.
struct stored_delivery {
    int64_t receiver, event_id, queued_unix_ms;
    unsigned ends; // which of the finding's alerts it resolves there
};

/// Ignores `event_id`.
LH_MUST_USE struct lh_error *store_add_delivery(struct transaction *tx, const Lh__Event *event,
                                                struct stored_delivery delivery);

/// The length of a receiver's queue and, unless that is 0, its entry at `place`, from 0.
/// Past the end it gives the length 0.
LH_MUST_USE struct lh_error *store_peek_queue(struct transaction *tx, int64_t receiver,
                                              int64_t place, int64_t *pending,
                                              struct stored_delivery *entry);
LH_MUST_USE struct lh_error *store_delivery_event(struct transaction *tx, struct lh_arena *arena,
                                                  struct stored_delivery delivery,
                                                  Lh__Event **event);
LH_MUST_USE struct lh_error *store_remove_delivery(struct transaction *tx,
                                                   struct stored_delivery delivery);

/// Keeps the event, less its finding and details, as its subject's alert or its urgent one.
LH_MUST_USE struct lh_error *store_start_alert(struct transaction *tx, const Lh__Event *event,
                                               bool is_urgent);

/// Removes that alert, if there is one, and appends the event that began it.
LH_MUST_USE struct lh_error *store_end_alert(struct transaction *tx, struct lh_arena *arena,
                                             const char *subject, bool is_urgent,
                                             stored_events *ended);
LH_MUST_USE struct lh_error *store_list_alerts(struct transaction *tx, struct lh_arena *arena,
                                               stored_events *alerts);
