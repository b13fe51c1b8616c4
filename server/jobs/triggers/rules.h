// Which triggers a node is to hold, and what the server does about a firing. Pure.
//
// The nodes of a service cross a threshold at about the same time, and each reports it. The first
// firing leads: it is told, and starts the hunt. Those within its cool-down follow it.
#pragma once

#include "proto/trigger.h"
#include "server/store/triggers.h"

enum {
    TRIGGER_STALE_MS = LH_HOUR_MS, // an older firing starts no hunt
    /// An agent sends a snapshot again, after its firing, if the server lacked the delta's base.
    TRIGGER_SNAPSHOT_PATIENCE_MS = 5 * LH_SECOND_MS,
};

bool trigger_selects_node(const Lh__Trigger *trigger, const struct trigger_holder *holder);

/// Names the set of those triggers that select the node; 0 if none does.
uint64_t trigger_digest(const stored_triggers *triggers, const struct trigger_holder *holder);

/// Whether the node has said that it holds the trigger. If it ignores it, `*why_not` is set.
bool trigger_is_held(const Lh__Trigger *trigger, const struct trigger_holder *holder,
                     const char **why_not);

struct firing_facts {
    const Lh__Trigger *trigger;
    int64_t fired_unix_ms, arrived_unix_ms;
    bool lacks_snapshot;      // which its agent took
    const Lh__Firing *leader; // within its cool-down; or NULL
};

enum firing_step {
    FIRING_WAITS, // for its snapshot
    FIRING_NEEDS_NO_HUNT,
    FIRING_JOINS_HUNT, // its leader's
    FIRING_STARTS_HUNT,
    FIRING_IS_STALE,
};

enum firing_step firing_decide(const struct firing_facts *facts, int64_t now_unix_ms);

/// Once its step is done. One that gets the hunt which its leader could not is news too.
bool firing_leads(const struct firing_facts *facts, enum firing_step step, bool has_hunt);
