// When each stack and module was last known to be in use; see server/jobs/retention/sweep.h.
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "base/vector.h"
#include "server/store/store.h"

/// A date is renewed only once it is this old, so that most uses write nothing.
#define STACK_USE_GRAIN_MS (6 * LH_HOUR_MS)

/// For ingest: whether the stack is stored. If so, it stays for at least a day.
LH_MUST_USE struct lh_error *store_use_stack(struct transaction *tx, uint64_t id,
                                             int64_t now_unix_ms, bool *is_stored);
LH_MUST_USE struct lh_error *store_use_module(struct transaction *tx, int64_t module,
                                              int64_t now_unix_ms);

/// Saves round trips in a loop that passes each of `ids` that is not `known` to store_use_stack.
/// Call it before each, with that one's index.
LH_MUST_USE struct lh_error *store_expect_stacks(struct transaction *tx, const uint64_t *ids,
                                                 size_t count, size_t next,
                                                 const struct lh_map *known);

/// Dates the stack and its modules. A use `is_live` if a running process made it.
LH_MUST_USE struct lh_error *store_renew_stack(struct transaction *tx, uint64_t id,
                                               int64_t now_unix_ms, bool is_live);

/// Records that all the stacks of the process's snapshots have been dated as of now.
LH_MUST_USE struct lh_error *store_vouch(struct transaction *tx, int64_t process,
                                         int64_t now_unix_ms);

/// The same, unless it has vouched before: only its new snapshots' stacks have been dated.
LH_MUST_USE struct lh_error *store_vouch_first(struct transaction *tx, int64_t process,
                                               int64_t now_unix_ms);

/// A process that last vouched before then; 0 if there is none.
LH_MUST_USE struct lh_error *store_find_unvouched(struct transaction *tx, int64_t before_unix_ms,
                                                  int64_t *process);

/// Left alone if no process has snapshots.
LH_MUST_USE struct lh_error *store_earliest_vouching(struct transaction *tx, int64_t *time_unix_ms);

typedef LH_VECTOR(uint64_t) stack_ids;

/// Reads all of the process's snapshots, and lists their stacks whose dates need renewing.
LH_MUST_USE struct lh_error *store_list_stale_stacks(struct transaction *tx, struct lh_arena *arena,
                                                     int64_t process, int64_t now_unix_ms,
                                                     stack_ids *stale);
