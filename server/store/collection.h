// Deletes what is of no more use. All of these need store_begin_write, which excludes ingest on
// every server. Those with `has_more` do a small part, and say whether they found any.
#pragma once

#include "server/store/retention.h"

/// With what is left of its history, unless it has come back since it was listed.
LH_MUST_USE struct lh_error *store_forget_process(struct transaction *tx,
                                                  const struct upkeep *process);

/// Unless the node has been heard since then: presumes that its processes ended when it was last
/// heard, and forgets it once they have all been forgotten.
LH_MUST_USE struct lh_error *store_retire_node(struct transaction *tx, const char *name,
                                               int64_t silent_since_unix_ms);

LH_MUST_USE struct lh_error *store_collect_stacks(struct transaction *tx, int64_t before_unix_ms,
                                                  int64_t most, bool *has_more);

/// A module that no stack has had since then, with its names.
LH_MUST_USE struct lh_error *store_collect_module(struct transaction *tx, int64_t before_unix_ms,
                                                  int64_t most, bool *has_more);

/// Nodes and people whose certificates ran out before then. A revocation is never forgotten.
LH_MUST_USE struct lh_error *store_collect_members(struct transaction *tx, int64_t before_unix_ms,
                                                   int64_t most, bool *has_more);
