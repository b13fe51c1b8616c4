// Who a process is, where no ledger of its own says so: its names and its agent's address. They
// come from the ledger that a fork left mapped in it, or its environment, or else its ancestors'.
#pragma once

#include "agent/collect/roster.h"

/// The texts are cleaned, and NULL where there is none.
struct origin {
    struct address address;
    const char *service, *command; // never NULL
    const char *version;
    bool is_named;      // by a person, in LEAKHOUND_SERVICE
    bool expects_probe; // it has the probe, or LD_PRELOAD lists it
    bool maps_probe;
};

LH_MUST_USE struct lh_error *origin_find(const struct roster *roster, pid_t pid,
                                         const struct proc_stat *stat, struct lh_arena *arena,
                                         struct origin *origin);

/// Whether this agent should know of the process. Only root's takes other users'.
bool origin_is_ours(const struct origin *origin, const struct roster *roster, uid_t uid);
