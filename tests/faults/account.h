// What the agents of one node say that they took, spooled and had acknowledged, from their debug
// logs (agent/spool/trace.h). It lasts until the test program ends.
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"

/// A snapshot, at an age, or a sample of counters, at a time.
struct item {
    uint64_t process; // 0 for the node
    int64_t at_ms;
    uint64_t digest;
    bool is_produced; // it reached the outbox, so it must be stored or counted
    bool is_acknowledged, is_rejected;
};

struct items {
    LH_VECTOR(struct item) list; // oldest first
    struct lh_map places;
};

/// Zeroed, it is empty.
struct account {
    struct items snapshots, samples;
    struct lh_map probed;  // the processes that have a snapshot
    uint64_t bystander;    // the key of one that never gains a probe; 0 for none
    size_t acknowledged;   // how many snapshots there are up to the newest that is
    struct lh_buffer news; // the present agent's lines of other levels than debug
    FILE *log;
};

/// Reads the rest of the log before, whose agent must have ended, and turns to this one.
void account_follow(struct account *account, const char *log);

/// Reads what has been logged since the last call, and gives the account.
struct account *account_update(struct account *account);

/// These give NULL if the agents never spoke of it.
struct item *account_snapshot(const struct account *account, uint64_t process, int64_t age_ms);

/// By content, because the server may move a sample to the key that its process got later.
struct item *account_sample(const struct account *account, uint64_t process, int64_t time_unix_ms,
                            uint64_t digest);
