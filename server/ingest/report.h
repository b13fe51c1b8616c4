// One checked report into the store. Storing it a second time changes nothing.
#pragma once

#include "server/ingest/check.h"
#include "server/store/store.h"

/// Adds to `ack` what the agent must send again. A snapshot that is malformed, or that does not
/// follow the stored ones, costs only its own process a keyframe.
LH_MUST_USE struct lh_error *report_store(struct transaction *tx, struct lh_arena *arena,
                                          const struct checked_report *checked, int64_t now_unix_ms,
                                          Lh__Ack *ack);
