// Events as each kind of receiver takes them. Pure. No text of an event's ever goes in a header.
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/vector.h"
#include "proto/notify.pb-c.h"

#define ALERTMANAGER_PATH "/api/v2/alerts"

/// How long an alert fires unless it is sent again, and so how long this server may be away.
#define ALERT_LEASE_MS (6 * LH_HOUR_MS)

/// How long the alert of a report, a hunt or a trigger fires: well over a usual group_interval.
#define ALERT_ONE_OFF_MS (30 * LH_MINUTE_MS)

/// Slack splits a text at 4,000 characters, which would leave a code block open.
enum { SLACK_MAX_TEXT_BYTES = 3500 };

/// The JSON to post, and any headers of its own.
struct message {
    LH_VECTOR(char *) headers;
    char *body; // NULL if there is nothing to say
};

/// `ends` are the alerts that the event resolves at an Alertmanager.
LH_MUST_USE struct lh_error *message_of_event(struct lh_arena *arena,
                                              const Lh__ReceiverSettings *receiver,
                                              const Lh__Event *event, unsigned ends,
                                              int64_t now_unix_ms, struct message *message);

/// Renews, at an Alertmanager, those of the alerts that pass its filters.
LH_MUST_USE struct lh_error *message_of_alerts(struct lh_arena *arena,
                                               const Lh__ReceiverSettings *receiver,
                                               Lh__Event *const *alerts, size_t count,
                                               int64_t now_unix_ms, struct message *message);
