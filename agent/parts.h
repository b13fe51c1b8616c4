// What a running agent is made of: built from its settings, joined to one another, and kept in line
// with a reload. When each of them works is for the event loop to say.
#pragma once

#include "agent/agent.h"
#include "agent/commands.h"
#include "agent/settings.h"

/// It must not move.
struct parts {
    const struct agent_plan *plan;
    struct lh_arena arena;
    struct lh_credentials credentials;
    struct node node;
    const char *dump_refusal;
    Lh__Hello hello;
    struct modules *modules;
    struct outbox *outbox;
    struct reporter *reporter;
    struct collector *collector;
    struct lookout *lookout;
    struct uplink *uplink;
    struct commands commands;
    struct type_names type_names;
};

/// `parts` is zeroed. After a failure too it must be closed and deinitialised.
LH_MUST_USE struct lh_error *parts_init(struct parts *parts, const struct agent_plan *plan,
                                        uv_loop_t *loop, const struct uplink_events *events,
                                        void *owner);

/// False if the change is to something built in, so that the parts must be made anew.
LH_MUST_USE bool parts_reconfigure(struct parts *parts, const struct agent_settings *before,
                                   const struct agent_settings *after);

/// The loop must run between these two, to finish closing.
void parts_close(struct parts *parts);
void parts_deinit(struct parts *parts);
