// Holds packed reports, in order, until the server acknowledges them. At its limit the oldest go,
// because a trend is judged on recent data; but not one that has been sent, since the server may
// have stored it and the count of losses would be wrong. This one keeps them in memory. One thread.
#pragma once

#include <stdbool.h>

#include "base/bytes.h"
#include "base/error.h"

struct outbox;

struct outbox_entry {
    uint64_t sequence;
    size_t snapshot_count;
    struct lh_bytes envelope;
};

/// What has gone unacknowledged since the outbox was made.
struct outbox_losses {
    int64_t reports, snapshots;
};

/// NULL if there is no memory.
LH_MUST_USE struct outbox *outbox_create(size_t limit_bytes);
void outbox_destroy(struct outbox *outbox);

/// Copies the entry, whose sequence must be the highest yet. One that cannot be kept is a loss.
void outbox_append(struct outbox *outbox, const struct outbox_entry *entry);

/// For a report that never got this far.
void outbox_count_loss(struct outbox *outbox, const struct outbox_entry *entry);

/// The first entry after `sequence`, if there is one, to send. It is valid until the next call.
bool outbox_next(struct outbox *outbox, uint64_t sequence, struct outbox_entry *entry);

/// Removes the entries up to `sequence`. If the server refused that one, it is a loss.
void outbox_release(struct outbox *outbox, uint64_t sequence, bool refused);

bool outbox_is_empty(const struct outbox *outbox);
struct outbox_losses outbox_losses(const struct outbox *outbox);
