// All that the server keeps. The files beside this one each hold the statements for one kind of
// record, and work inside a transaction from here. Any thread.
//
// A server's writers take turns on one connection, which also does SQLite's checkpoints: before
// 3.51.3 it can corrupt a log that two connections write. On PostgreSQL an advisory lock makes the
// writers of all servers take turns too. Readers run beside them and see a fixed moment.
//
// A lost connection fails the transaction in hand, and the next one connects anew.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct store;

/// Zeroed, it is not open. It belongs to the thread that began it.
struct transaction {
    struct store *store;
    struct database *database;
    bool writes, has_common_lock;
};

/// `location` is a postgresql:// URL, or the path of an SQLite file, which is created readable by
/// its owner only. Creates or migrates the tables. No error shows the URL.
LH_MUST_USE struct lh_error *store_open(const char *location, struct store **store);

/// From now on a database that does not answer is soon given up, and none is dialled.
void store_stop(struct store *store);
void store_close(struct store *store);

bool store_location_is_url(const char *location);

/// Whether other servers may use it too, which is so on PostgreSQL.
bool store_is_shared(const struct store *store);

LH_MUST_USE struct lh_error *store_begin_read(struct store *store, struct transaction *tx);

/// As the only writer of any server: nothing that it reads changes before it ends.
LH_MUST_USE struct lh_error *store_begin_write(struct store *store, struct transaction *tx);

/// As the only writer of these nodes' rows, and never beside store_begin_write. Other servers may
/// meanwhile do the same for other nodes. `nodes` may have repeats.
LH_MUST_USE struct lh_error *store_begin_node_write(struct store *store, const char *const *nodes,
                                                    size_t count, struct transaction *tx);

/// Call this in such a transaction before writing what nodes share: stacks, modules and locations.
/// There is one such lock and it comes last, so there is no deadlock.
LH_MUST_USE struct lh_error *transaction_lock_common(struct transaction *tx);

/// Ends the transaction. Once this has succeeded, what was written is on the disk, and on any
/// synchronous standby. After a failure it may or may not be.
LH_MUST_USE struct lh_error *transaction_commit(struct transaction *tx);

/// Ends the transaction, if it is open, and undoes it. For LH_AUTO.
void transaction_end(struct transaction *tx);

LH_MUST_USE struct lh_error *store_size(struct transaction *tx, int64_t *bytes);

/// A connection outside the pool, for the store's own files.
LH_MUST_USE struct lh_error *store_connect(struct store *store, struct database **database);
