// How the rest of the server has something told. Any thread.
#pragma once

#include "base/arena.h"
#include "proto/notify.pb-c.h"
#include "server/store/store.h"

/// The job that delivers. It looks at the outbox every few seconds; waking it only saves the wait.
#define NOTIFY_JOB "notify"

/// Copies the event to the outbox. Call it in the write transaction that makes the change, so that
/// both happen or neither. It does nothing if an event with this key is remembered.
LH_MUST_USE struct lh_error *notify_enqueue(struct transaction *tx, const Lh__Event *event);

/// Gives the event any message, such as a report, which webhooks get as `details`. One that is too
/// large for a notification is left out, and the event's summary stands alone.
LH_MUST_USE struct lh_error *notify_attach(struct lh_arena *arena, Lh__Event *event,
                                           const ProtobufCMessage *details);
