// The connections that have shown no certificate yet, counted in all and by where they come from.
// Pure.
#pragma once

#include <stddef.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/map.h"

/// Zeroed, it is not counted.
struct handshake {
    TAILQ_ENTRY(handshake) by_age;
    uint64_t source;
    bool is_counted;
};

struct handshakes {
    TAILQ_HEAD(, handshake) by_age;
    size_t count, most;
    struct lh_map per_source;
};

void handshakes_init(struct handshakes *all, size_t most);
void handshakes_deinit(struct handshakes *all);

/// An IPv4 address, or an IPv6 network of 64 bits, since one host may have all of that.
uint64_t handshake_source(const struct sockaddr_storage *address);

/// False if its source has half of the limit already. At the whole limit the oldest makes way, so
/// that a few sources cannot keep all others out: `*ousted` is that one, or else NULL.
LH_MUST_USE bool handshakes_add(struct handshakes *all, struct handshake *new,
                                struct handshake **ousted);

/// Safe to call twice.
void handshakes_remove(struct handshakes *all, struct handshake *ended);
