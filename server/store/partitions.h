// On PostgreSQL the tables of snapshots and samples are partitioned by time. A row that no
// partition fits goes to a default one, so no clock can make ingest fail. On SQLite these functions
// do nothing.
//
// Those that are given the store take transactions of their own, so hold none. Each waits only a
// moment for queries that are reading a table, and then fails with LH_UNAVAILABLE: try again later.
#pragma once

#include "base/clock.h"
#include "server/store/store.h"

/// A seek by a process's age tries every partition, so a year should have few.
#define STORE_PARTITION_MS (28 * (int64_t)LH_DAY_MS)

/// Makes the partitions for now and for the next span, and for whatever the default ones have of
/// the last two years, which moves there.
LH_MUST_USE struct lh_error *store_make_partitions(struct store *store, int64_t now_unix_ms);

/// Makes those that have this time, unless they exist.
LH_MUST_USE struct lh_error *store_make_partitions_at(struct transaction *tx, int64_t unix_ms);

/// Drops the partitions that end at or before this time, and deletes the later deltas whose
/// keyframes were in them. Old rows in other partitions stay. It stops at one that an import may
/// need, even one that has only just arrived. Adds to `*dropped`.
LH_MUST_USE struct lh_error *store_drop_partitions(struct store *store, int64_t before_unix_ms,
                                                   int64_t *dropped);
