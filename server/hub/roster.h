// Which agents are connected, and commands to them that wait for their results. Any thread, but
// the loop's must not call. With roster_share it also covers the agents of other servers.
#pragma once

#include <stdatomic.h>

#include "proto/link.h"
#include "server/hub/mailbox.h"

struct roster;

LH_MUST_USE struct lh_error *roster_create(struct mailbox *mailbox, struct roster **roster);
void roster_destroy(struct roster *roster);

/// `*replaced` is the session that the node had before, or 0.
LH_MUST_USE struct lh_error *roster_join(struct roster *roster, const char *node, uint64_t session,
                                         bool may_have_units, uint64_t *replaced);

/// Fails the calls that wait for this session.
void roster_leave(struct roster *roster, const char *node, uint64_t session);

/// Takes a message with a CommandResult. One that nobody waits for from this session is dropped.
/// True if it is a piece of a dump that was waited for, and is no larger than one should be.
bool roster_take_result(struct roster *roster, uint64_t session, struct lh_message *message);

bool roster_is_connected(struct roster *roster, const char *node);

/// Whether it is connected, and said so in its Hello.
bool roster_may_have_units(struct roster *roster, const char *node);

/// Fill in `node`; afterwards it has either `result` or `error`.
struct agent_call {
    const char *node;
    const Lh__Command *command; // its own, or NULL for the one that all share
    const Lh__CommandResult *result;
    struct lh_error *error;
    // The roster's own.
    struct lh_message *message;
    uint64_t session, id;
    bool reads_dump;
    struct agent_wait *wait;
};

void agent_call_deinit(struct agent_call *call);

/// Whether the agent replied, be it with an error.
bool agent_call_was_answered(const struct agent_call *call);

/// Moves the memory of its result to `arena`, so that the result outlasts the call.
void agent_call_hand_over(struct agent_call *call, struct lh_arena *arena);

/// Sends the command to every call's node at once, and waits for them all, or until soon after the
/// flag is set. That may be NULL.
void roster_call(struct roster *roster, const Lh__Command *command, int64_t timeout_ms,
                 const atomic_bool *is_cancelled, struct agent_call *calls, size_t count);

/// How a roster reaches other servers. These run under its lock, so they must not call it or wait.
struct roster_outside {
    void *context;
    /// `session` is 0 if the node has left.
    void (*changed)(void *context, const char *node, uint64_t session, bool may_have_units);
    /// Whether another server has the node.
    bool (*find)(void *context, const char *node, bool *may_have_units);
    /// `*session` stands for that server from then on, and stays 0 if none has the node.
    struct lh_error *(*forward)(void *context, const char *node, const Lh__Command *command,
                                int64_t timeout_ms, uint64_t *session);
    /// A call of roster_begin has its result or error.
    void (*answered)(void *context, struct agent_call *call);
};

/// Before any other use.
void roster_share(struct roster *roster, struct roster_outside outside);

/// Fails the calls that were forwarded to this server.
void roster_lose_server(struct roster *roster, uint64_t session);

/// Calls an agent of this server, and does not wait. Afterwards, in any case, call roster_end.
LH_MUST_USE struct lh_error *roster_begin(struct roster *roster, const Lh__Command *command,
                                          struct agent_call *call);
/// The call changes no more once this has returned.
void roster_end(struct roster *roster, const struct agent_call *call);
