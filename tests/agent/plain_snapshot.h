// Between the agent's compact snapshots and those with plain rows, which tests can write and read.
#pragma once

#include "agent/collect/ledger_reader.h"

/// The caller releases it.
struct compact_snapshot compact_snapshot_of(const struct lh_snapshot *plain);

/// As ledger_read_snapshot, but gives what a server makes of its keyframe.
LH_MUST_USE struct lh_error *plain_snapshot_read(struct ledger_reader *reader,
                                                 struct lh_arena *arena, int64_t now_boot_ms,
                                                 int64_t least_age_ms, struct lh_snapshot *plain);
