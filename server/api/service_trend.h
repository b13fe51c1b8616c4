// A service's memory over time, read from a few of its nodes, so at a cost that no fleet raises.
#pragma once

#include "server/store/processes.h"

/// The stored processes of one service: by node, and on each the latest to end first.
struct service_members {
    const struct stored_process *items;
    size_t count;
};

/// Sets the summary's `trend`, `trend_of` and `trend_nodes`. Its other fields must be filled in.
LH_MUST_USE struct lh_error *service_trend(struct transaction *tx, struct lh_arena *arena,
                                           const Lh__Selection *select,
                                           struct service_members members, size_t most_nodes,
                                           Lh__ServiceSummary *summary);

/// A file may not say when its process started; then it is the time of its first data.
int64_t member_started_unix_ms(const struct stored_process *process);
