// Whose order a process has, and what it should have once the hunt is over.
//
// A node does not say who gave an order. The hunt knows its own by the rate and the deadline, which
// a forked child inherits.
#pragma once

#include "server/jobs/hunts/record.h"

/// A rate, where 0 is off, and its deadline by the node's clock, where 0 is none.
struct order {
    int64_t sample_bytes, until_unix_ms;
};

/// The rate that stays once any deadline has passed.
int64_t order_lasting_bytes(const Lh__ProcessOutcome *seen);

bool order_is(const Lh__ProcessOutcome *seen, struct order order);

/// Whether `seen` is what the hunt sent to this target.
bool order_is_ours(const struct hunt *hunt, const Lh__HuntTarget *target,
                   const Lh__ProcessOutcome *seen);

/// Before an order is sent. Children are traced by their deadline, so a process that has an earlier
/// deadline to go back to gets one of its own on its node.
void order_stagger(const struct hunt *hunt, Lh__HuntTarget *target);

/// The changed target whose order this process of the same node has inherited; or NULL.
Lh__HuntTarget *order_find_parent(const struct hunt *hunt, const char *node,
                                  const Lh__ProcessOutcome *seen);

/// Has the child put back like its parent.
void order_inherit(Lh__HuntTarget *child, const Lh__HuntTarget *parent,
                   const Lh__ProcessOutcome *seen);

/// How far the node's clock is ahead of the server's, as far as the target's order shows.
int64_t order_skew_ms(const struct hunt *hunt, const Lh__HuntTarget *target);

/// What the target would have by now if there had been no hunt.
struct order order_without_hunt(const struct hunt *hunt, const Lh__HuntTarget *target);

/// Whether the node said of it only a moment ago what it has.
bool order_is_fresh(const struct hunt *hunt, const Lh__HuntTarget *target);

/// "every 64 KiB", "exactly" or "off".
const char *order_describe(struct hunt *hunt, int64_t sample_bytes);
