// Empties a node's bundles, in two stages; see bundles.h. Posting brings the gauges up to date and
// files the node's own samples. Filing moves the samples of its processes to their table.
#pragma once

#include "server/store/counters/bundles.h"
#include "server/store/processes.h"

enum { MOST_UNPOSTED = 20 };

/// Posts or files what is due, now that this bundle has been added.
LH_MUST_USE struct lh_error *store_settle_bundles(struct transaction *tx,
                                                  const struct bundle *added);

LH_MUST_USE struct lh_error *store_post_bundles(struct transaction *tx, int64_t node,
                                                uint64_t unposted);

/// If the process has samples that wait, files the bundles of its node.
LH_MUST_USE struct lh_error *store_file_waiting(struct transaction *tx, int64_t process);

/// Gives listed processes the sizes that posting would.
LH_MUST_USE struct lh_error *store_refresh_sizes(struct transaction *tx,
                                                 const stored_processes *list);
