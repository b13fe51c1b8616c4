// One command of control, sent to many nodes at once, with their answers gathered into one reply.
// It blocks, and knows nothing of who asks: a query's thread or a job's may call it.
#pragma once

#include "base/options.h"
#include "proto/control.h"
#include "server/jobs/calls.h"

struct fan_out {
    struct roster *roster;
    lh_texts nodes; // the reply borrows their names
    int64_t timeout_ms;
    // NULL for a command that changes a node: its outcome is waited for, and goes to the audit log.
    const atomic_bool *is_cancelled;
};

/// Appends each node's processes and units to `reply`, or else the node to its `unanswered`.
LH_MUST_USE struct lh_error *fan_out(const struct fan_out *plan, const Lh__Command *command,
                                     struct lh_arena *arena, Lh__ControlReply *reply);

/// The same for one call that is over, whose answer it copies and cleans.
LH_MUST_USE struct lh_error *fan_out_gather(struct lh_arena *arena, const struct agent_call *call,
                                            Lh__ControlReply *reply);

/// Replaces an agent's text, unless it is NULL, by a clean copy. False if there is no memory.
bool fan_out_adopt_text(struct lh_arena *arena, char **text);
