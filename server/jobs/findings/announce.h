// What to tell of a finding: the difference between its state and what was last told. Pure.
#pragma once

#include "proto/notify.pb-c.h"
#include "server/jobs/findings/lifecycle.h"

/// Gives the next event of a settled finding and notes it as told; NULL once there is none.
/// Save the finding in the transaction that queues the events.
LH_MUST_USE struct lh_error *announce_next(struct lh_arena *arena, Lh__StoredFinding *stored,
                                           int64_t now_unix_ms, Lh__Event **event);
