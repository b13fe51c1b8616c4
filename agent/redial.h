// When to try the server again: exponential back-off with full jitter, so that a fleet that lost
// its server does not return all at once. With several servers it backs off only after trying each.
// Pure.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { REDIAL_FIRST_MS = 250, REDIAL_LONGEST_MS = 30000 };

/// Zeroed, it is due at once.
struct redial {
    int64_t due_boot_ms;
    int64_t ceiling_ms;    // of the last wait; 0 if nothing has failed since the last Ack
    uint32_t causes_heard; // a bit for each lh_code since the last welcome
    size_t other_servers;  // than the first
    size_t server;         // the one in use, or the next to try
    size_t failures;       // in this round of the servers
};

/// Plans the next try. True if this kind of cause is new in this outage, and so worth logging.
bool redial_failed(struct redial *redial, enum lh_code cause, int64_t now_boot_ms, uint64_t random);

/// Only a welcome ends an outage: a server that accepts and then hangs up is still away.
/// True if there was one.
bool redial_welcomed(struct redial *redial);

/// Only this makes the next try quick again: a server may welcome an agent and then fail on its
/// first report, every time.
void redial_acknowledged(struct redial *redial);
