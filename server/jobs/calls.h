// Commands to agents, and lists of calls that are made together.
#pragma once

#include "base/vector.h"
#include "server/hub/roster.h"

/// A pointer to a command whose `member` is `order`, as in COMMAND(DETACH, detach, &match).
#define COMMAND(MEMBER, member, order)                                                             \
    (&(Lh__Command){PROTOBUF_C_MESSAGE_INIT(&lh__command__descriptor),                             \
                    .body_case = LH__COMMAND__BODY_##MEMBER, .member = (order)})

/// For LH_AUTO. The list lives in an arena, which must outlast it.
typedef LH_VECTOR(struct agent_call) agent_calls;

void agent_calls_deinit(agent_calls *calls);

/// `own` is NULL for the command that all share. It is copied, but not what it points to.
LH_MUST_USE struct lh_error *agent_calls_add(struct lh_arena *arena, agent_calls *calls,
                                             const char *node, const Lh__Command *own);

/// As roster_call, but it fails if it was cancelled.
LH_MUST_USE struct lh_error *agent_calls_make(struct roster *roster, const Lh__Command *command,
                                              int64_t timeout_ms, const atomic_bool *is_cancelled,
                                              agent_calls *calls);

/// Tells the nodes that gave no answer to drop the command with this ticket, so that none goes on
/// to pause a process for a caller that has given up.
LH_MUST_USE struct lh_error *abandon_unanswered(struct roster *roster, uint64_t ticket,
                                                const struct agent_call *calls, size_t count);

/// These borrow the selection's texts.
Lh__ProcessMatch match_of_selection(const Lh__Selection *select);
Lh__SnapshotCommand snapshot_of_selection(const Lh__Selection *select, bool wants_counters);
