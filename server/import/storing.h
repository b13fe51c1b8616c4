// Puts a checked import in the store. Its stacks go first, in short transactions, as no query sees
// a stack that nothing uses. All the rest is one transaction.
#pragma once

#include <stdatomic.h>

#include "proto/retention.h"
#include "server/import/check.h"

struct import_order {
    struct store *store;
    const struct checked_import *checked;
    struct retention_policy usual_policy; // for a store whose retention has not yet run
    int64_t now_unix_ms;
    const atomic_bool *is_cancelled;
};

/// The reply is in `arena`, and borrows nothing.
LH_MUST_USE struct lh_error *import_store(const struct import_order *order, struct lh_arena *arena,
                                          Lh__ImportReply *reply);
