// Which receiver is told of which event, and what an event does to a finding's alerts. Pure.
#pragma once

#include <stdbool.h>

#include "proto/notify.pb-c.h"

/// The alerts that a finding can have, as bits.
enum { ALERT_LEAK = 1, ALERT_SOON_FATAL = 2 };

/// The alert that the event starts, or 0.
unsigned routing_alert_started(const Lh__Event *event);

/// The alerts that it ends, if they are firing.
unsigned routing_alerts_ended(const Lh__Event *event);

/// Whether the receiver's filters pass the event.
bool routing_passes(const Lh__ReceiverSettings *receiver, const Lh__Event *event);

/// Whether the event joins the receiver's queue. `ended` are the events that began the alerts that
/// this one ends; `*ends` gets those that were firing at the receiver.
bool routing_wants(const Lh__ReceiverSettings *receiver, const Lh__Event *event,
                   Lh__Event *const *ended, size_t ended_count, unsigned *ends);
