// Why a node does not report, or not in full: for `nodes`, which says it of each, and for `status`,
// which says it once for all that have the same trouble.
#pragma once

#include "server/api/api.h"

enum node_trouble {
    NODE_REVOKED,
    NODE_EXPIRED,
    NODE_ABSENT,
    NODE_BEHIND,
    NODE_DISKLESS,
    NODE_LOSSY,
    NODE_TROUBLES,
};

#define TURNED_AWAY_ADVICE "Agents are turned away, and spool their reports until this is mended."

struct trouble_words {
    const char *heading, *advice;
};

struct trouble_words node_trouble_words(enum node_trouble trouble);

struct node_troubles {
    const char *details[NODE_TROUBLES]; // NULL for one that the node does not have
};

/// Sets each node's `health` and `problems`. `*troubles` has an entry for each.
LH_MUST_USE struct lh_error *node_health_assess(const struct asking *asking, struct transaction *tx,
                                                const Lh__NodesReply *list,
                                                struct node_troubles **troubles);
