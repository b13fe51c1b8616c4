// Each distinct stack of the fleet, once, and the names of the addresses in it.
#pragma once

#include "proto/fleet.h"
#include "proto/stack.h"
#include "server/store/store.h"

/// Stores the stacks that are new, with their modules and their still unnamed addresses, and
/// records that `node` has the modules. `stacks` came from reading `table`. `known` has ids that
/// are stored for sure, and gains those of the table.
LH_MUST_USE struct lh_error *store_add_stacks(struct transaction *tx, const char *node,
                                              const Lh__StackTable *table,
                                              const struct lh_raw_stack *stacks,
                                              int64_t now_unix_ms, struct lh_map *known);

/// Fills `fleet->stacks` anew for all of the fleet's rows. `*unnamed_module` is the name of a
/// module with an address that has not been looked up yet, or NULL.
LH_MUST_USE struct lh_error *store_load_stacks(struct transaction *tx, struct lh_fleet *fleet,
                                               const char **unnamed_module);
