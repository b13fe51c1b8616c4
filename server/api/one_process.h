// For the queries that stop a process: which one a selection means, and a long call to its agent.
#pragma once

#include "server/api/api.h"

struct one_process {
    const char *node;
    int64_t pid;
    char *note; // that it is only the largest of several; or NULL
};

/// It runs on a connected node, with or without a probe. The selection needs a pid or a service.
LH_MUST_USE struct lh_error *choose_one_process(const struct asking *asking,
                                                const Lh__Selection *select,
                                                struct one_process *chosen);

/// A copy of a process, as its node has planned it.
struct planned_pause {
    const char *node, *service;
    int64_t pid, bytes, pause_us;
};

/// LH_LIMIT if it is longer than `max_pause_ms`, which lh_max_pause_check has passed.
LH_MUST_USE struct lh_error *permit_pause(struct planned_pause plan, int64_t max_pause_ms);

/// Waits for the agent of `call->node`, and has it abandon the command if the query is cancelled or
/// the time runs out. An error names the node. Deinit the call in any case.
LH_MUST_USE struct lh_error *call_until_cancelled(const struct asking *asking, Lh__Command command,
                                                  int64_t timeout_ms, struct agent_call *call);
