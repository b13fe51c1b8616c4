// All that the server keeps. The files beside this one each hold the statements for one kind of
// record, and work inside a transaction from here. Any thread.
//
// Writers take turns on one connection, which also does the checkpoints: SQLite before 3.51.3 can
// corrupt a log that two connections write. Readers run beside them and see a fixed moment.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct store;

/// Zeroed, it is not open. It belongs to the thread that began it.
struct transaction {
    struct store *store;
    struct database *database;
};

/// Creates the file, readable by its owner only, or migrates it.
LH_MUST_USE struct lh_error *store_open(const char *path, struct store **store);
void store_close(struct store *store);

LH_MUST_USE struct lh_error *store_begin_read(struct store *store, struct transaction *tx);
LH_MUST_USE struct lh_error *store_begin_write(struct store *store, struct transaction *tx);

/// Ends the transaction. Once this has succeeded, what was written is on the disk.
LH_MUST_USE struct lh_error *transaction_commit(struct transaction *tx);

/// Ends the transaction, if it is open, and undoes it. For LH_AUTO.
void transaction_end(struct transaction *tx);

LH_MUST_USE struct lh_error *store_size(struct transaction *tx, int64_t *bytes);
