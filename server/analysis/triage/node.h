// The triage of one node.
#pragma once

#include "server/analysis/triage/indicator.h"

/// What was found in the processes of a node.
struct tenants {
    const Lh__ProcessTriage *fastest; // of those whose private memory grows; or NULL
    double bytes_per_hour;            // of all of those
    bool are_all;                     // the selection left none out
};

LH_MUST_USE struct lh_error *triage_node(struct lh_arena *arena, const struct lh_node_history *node,
                                         const struct tenants *tenants, struct origin origin,
                                         Lh__NodeTriage **told);
