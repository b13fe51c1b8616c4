// A copy of an SQLite store that is in use.
#pragma once

#include <stdatomic.h>

#include "server/store/store.h"

/// Writes the store, as the read transaction sees it, to the empty file at `path`, which is also
/// open as `fd`. The name is removed at once, so a kill leaves nothing behind. Writers go on
/// meanwhile. The copy needs no other file, and is not synced.
LH_MUST_USE struct lh_error *store_back_up(struct transaction *tx, const char *path, int fd,
                                           const atomic_bool *is_cancelled);
