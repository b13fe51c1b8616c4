// What the parts of the retention job share during one step.
#pragma once

#include <stdatomic.h>

#include "server/jobs/retention/policy.h"
#include "server/store/retention.h"

struct round {
    struct store *store;
    const atomic_bool *is_stopping;
    struct retention_state state;
    int64_t now_unix_ms;            // the earlier of the wall clock and the state's
    struct retention_policy policy; // in force, after any cuts
    int64_t node_silence_ms;        // after which a node is taken to be gone
    int64_t expiry_ms;              // see struct batch
    bool is_short_of_room;
};
