// The snapshot that the ledger in a core gives.
#pragma once

#include "agent/core/core_ledger.h"
#include "cli/files/core_file.h"
#include "server/formats/fleet_builder.h"

/// Zeroed, it is empty.
struct core_snapshot {
    struct lh_arena arena;
    struct core_ledger ledger; // the rest is filled only if this has a reader
    struct lh_history process; // with no snapshots
    struct lh_snapshot snapshot;
};

/// `taken` must not move. Call core_snapshot_deinit even after a failure.
LH_MUST_USE struct lh_error *core_snapshot_take(const struct core_file *file,
                                                struct core_snapshot *taken);
void core_snapshot_deinit(struct core_snapshot *taken);

/// What to do about a core that has no ledger, as a clause.
const char *core_snapshot_advice(const struct core_file *file, const struct core_ledger *ledger);

/// Adds the core at `path`, with its stacks named. One with no ledger is LH_NOT_FOUND.
LH_MUST_USE struct lh_error *core_snapshot_add(struct invocation *call, const char *path,
                                               struct fleet_builder *builder);
