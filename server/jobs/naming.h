// The background job that names each new address once. What it has still to do is in the store,
// so it carries on after a restart. A module that fails is tried again, ever more rarely.
#pragma once

#include "server/hub/roster.h"
#include "server/store/store.h"

struct naming;

/// Starts its thread. `scratch_folder` is borrowed.
LH_MUST_USE struct lh_error *naming_create(struct store *store, struct roster *roster,
                                           const char *scratch_folder, struct naming **naming);

/// Ends every wait, and has the thread stop after the module in hand.
void naming_stop(struct naming *naming);
void naming_destroy(struct naming *naming);

/// There may be new addresses. Any thread.
void naming_wake(struct naming *naming);

/// Waits, for a while at most, until all that was stored before the call has been tried.
void naming_settle(struct naming *naming, int64_t timeout_ms);
