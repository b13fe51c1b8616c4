// How much of the store is in use, and giving back the rest.
#pragma once

#include "server/store/store.h"

struct store_space {
    /// PostgreSQL's files do not shrink when rows go, so there it is an estimate of the live rows
    /// and their index entries, from a sample of each large table.
    int64_t used_bytes;
    int64_t free_bytes; // that store_shrink can give back; none on PostgreSQL
};

LH_MUST_USE struct lh_error *store_measure(struct transaction *tx, struct store_space *space);

/// Cuts up to a MiB off an SQLite file, in a write transaction of its own.
LH_MUST_USE struct lh_error *store_shrink(struct store *store);
