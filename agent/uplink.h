// The agent's connection to its server. It dials until it is welcomed, sends the outbox in order
// with a window of unacknowledged reports, and starts from the oldest again after a reconnect.
// Loop thread only.
#pragma once

#include "agent/spool/outbox.h"
#include "proto/link.h"

enum { UPLINK_WINDOW_REPORTS = 32, UPLINK_WINDOW_BYTES = 4 * LH_MIB };

struct uplink;

struct uplink_events {
    void (*welcomed)(void *owner);
    /// For the oldest report in flight. The owner releases it from the outbox.
    void (*acknowledged)(void *owner, const Lh__Ack *ack);
    void (*commanded)(void *owner, const Lh__Command *command);
    /// Follows each welcome.
    void (*lost)(void *owner);
};

/// What it points to must outlive the uplink.
struct uplink_config {
    const struct lh_credentials *credentials;
    Lh__Hello *hello;
    struct outbox *outbox;
    const struct uplink_events *events;
    void *owner;
};

/// It also keeps the certificate renewed. After a failure too, `*uplink` is for uplink_close.
LH_MUST_USE struct lh_error *uplink_create(uv_loop_t *loop, const struct uplink_config *config,
                                           struct uplink **uplink);

/// No event follows. The uplink frees itself as the loop runs on. Accepts NULL.
void uplink_close(struct uplink *uplink);

/// Ends the connection, if there is one, and says the hello again on a new one.
void uplink_reconnect(struct uplink *uplink);

bool uplink_is_welcomed(const struct uplink *uplink);

/// Whether it is welcomed and has little left to write. What is large should wait for that.
bool uplink_has_room(const struct uplink *uplink);

/// Sends what the outbox has gained, as far as the window and the socket allow. Call it in each
/// turn of the loop. True if it sent something, and the next turn may send more.
bool uplink_pump(struct uplink *uplink);

/// Only for a command of this connection.
void uplink_answer(struct uplink *uplink, Lh__CommandResult *result);
