// Stores what agents say of their processes; processes.h reads it.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

/// Adds or updates it, and merges into it the record under its former key, if that has no snapshot.
/// An end that its agent reported is never undone.
LH_MUST_USE struct lh_error *store_put_process(struct transaction *tx, const char *node,
                                               const Lh__ProcessReport *process);

/// Presumes that the node's unlisted processes have ended, and that the listed ones have not.
LH_MUST_USE struct lh_error *store_take_inventory(struct transaction *tx, const char *node,
                                                  const Lh__Inventory *inventory);
