// Samples of counters, of processes and of nodes: a blob each, as the agent sent it.
#pragma once

#include "proto/sample.h"
#include "server/store/snapshots.h"

/// Whose samples: a process's if `node` is NULL.
struct sample_owner {
    int64_t process;
    const char *node;
};

/// `sample` is the report's body, unpacked. One that is there already changes nothing, nor does
/// one from a time that has been thinned.
LH_MUST_USE struct lh_error *store_add_sample(struct transaction *tx, struct sample_owner owner,
                                              const Lh__CounterReport *report,
                                              const struct lh_sample *sample);

/// The same for a process, and in bulk if the sample is later than all its others.
LH_MUST_USE struct lh_error *store_add_sample_after(struct transaction *tx,
                                                    const struct process_tail *tail,
                                                    const Lh__CounterReport *report,
                                                    const struct lh_sample *sample);

/// Appends the last sample in the range, if there is one.
LH_MUST_USE struct lh_error *store_load_last_sample(struct transaction *tx,
                                                    struct sample_owner owner,
                                                    struct time_range range, struct lh_arena *arena,
                                                    struct lh_counters *counters);

/// Says that the call above will follow. See database_read_ahead.
LH_MUST_USE struct lh_error *store_expect_last_sample(struct transaction *tx,
                                                      struct sample_owner owner,
                                                      struct time_range range);

/// Appends up to `most` samples, the first and last in the range among them, at a cost that follows
/// `most` alone. If there are more it takes them evenly, and prefers those that have more readings.
LH_MUST_USE struct lh_error *store_load_samples(struct transaction *tx, struct sample_owner owner,
                                                struct time_range range, int64_t most,
                                                struct lh_arena *arena,
                                                struct lh_counters *counters);

/// The time of the last sample in the range; 0 if there is none.
LH_MUST_USE struct lh_error *store_find_last_sample(struct transaction *tx,
                                                    struct sample_owner owner,
                                                    struct time_range range, int64_t *time_unix_ms);
