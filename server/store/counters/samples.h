// Reads samples of counters, of processes and of nodes. The latest may still wait in bundles; see
// bundles.h.
#pragma once

#include "proto/sample.h"
#include "server/store/counters/filed.h"

/// Appends the process's last sample in each slot that has one. The slots are in order of time.
LH_MUST_USE struct lh_error *store_load_sample_of_each(struct transaction *tx, int64_t process,
                                                       const struct time_range *slots, size_t count,
                                                       struct lh_arena *arena,
                                                       struct lh_counters *counters);

/// Appends up to `most` samples, the first and last in the range among them, at a cost that follows
/// `most` and how many of them wait. If there are more it takes them evenly, and prefers those that
/// have more readings.
LH_MUST_USE struct lh_error *store_load_samples(struct transaction *tx, struct sample_owner owner,
                                                struct time_range range, int64_t most,
                                                struct lh_arena *arena,
                                                struct lh_counters *counters);

/// The time of the last sample in the range; 0 if there is none.
LH_MUST_USE struct lh_error *store_find_last_sample(struct transaction *tx,
                                                    struct sample_owner owner,
                                                    struct time_range range, int64_t *time_unix_ms);
