// Fills an empty store, on either database, from an SQLite one: a backup, or the file of a server
// that has stopped. It copies whatever tables and columns it finds, so it cannot overlook new ones.
#pragma once

#include "server/store/store.h"

struct restored {
    int64_t tables, rows;
};

/// Whether the file is an undamaged store with this release's schema. It reads all of it.
LH_MUST_USE struct lh_error *store_check_backup(const char *path);

/// All or nothing. The file is only read. `location` is as for store_open; LH_USAGE if there is any
/// row in it.
LH_MUST_USE struct lh_error *store_restore(const char *path, const char *location,
                                           struct restored *restored);
