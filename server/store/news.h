// Which services have new snapshots.
#pragma once

#include "base/vector.h"
#include "server/store/store.h"

struct service_count {
    const char *service;
    int64_t count;
};

typedef LH_VECTOR(struct service_count) service_counts;

enum { STORE_NO_SNAPSHOT_SEEN = -1 };

/// Counts the snapshots after `*last_id`, and moves that on; none is missed, in whatever order
/// servers commit. From STORE_NO_SNAPSHOT_SEEN it counts the processes that have any snapshot.
LH_MUST_USE struct lh_error *store_count_news(struct store *store, struct lh_arena *arena,
                                              int64_t *last_id, service_counts *counts);
