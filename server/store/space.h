// How much of the store is in use, and giving back the rest.
#pragma once

#include "server/store/store.h"

struct store_space {
    /// PostgreSQL's files do not shrink when rows go, so there it is an estimate of the live rows
    /// and their index entries, from a sample of each large table.
    int64_t used_bytes;
    int64_t binary_bytes; // of those
    int64_t free_bytes;   // that store_shrink can give back; none on PostgreSQL
};

LH_MUST_USE struct lh_error *store_measure(struct transaction *tx, struct store_space *space);

LH_MUST_USE struct lh_error *store_measure_binaries(struct transaction *tx, int64_t *bytes);

/// Cuts up to a MiB off an SQLite file, in a write transaction of its own.
LH_MUST_USE struct lh_error *store_shrink(struct store *store);

/// If PostgreSQL's files take more than `max_bytes`, rewrites the oldest past partition that is
/// more than half empty. No new row would ever use that room. Queries wait meanwhile. Hold no
/// transaction.
LH_MUST_USE struct lh_error *store_compact(struct store *store, int64_t max_bytes,
                                           int64_t now_unix_ms, bool *has_compacted);
