// Compares a store with the account of a node whose agent has ended with nothing left to send.
// It reads the tables whole, since the store's own seeks would pass over a row that is doubled.
#pragma once

#include "server/store/database/database.h"
#include "tests/faults/account.h"

struct audit {
    int64_t snapshots, samples, stacks; // that are stored, and were compared
    int64_t dropped;                    // snapshots, by the agent's count as the server has it
    int64_t unanswered;                 // of those, the ones that no server ever answered for
};

/// LH_FAILED, with the first difference, unless all of these hold:
/// - each stored snapshot replays to what the agent read from the process, and its stacks are
/// known;
/// - each stored sample of counters is one that the agent produced;
/// - nothing is stored twice, and all that was acknowledged is stored;
/// - the snapshots that were produced and are not stored are as many as are counted as dropped;
/// - if there are none, no sample is lacking either.
LH_MUST_USE struct lh_error *audit_node(struct database *database, const char *node,
                                        const struct account *account, struct audit *audit);
