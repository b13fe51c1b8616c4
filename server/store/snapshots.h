// Snapshots, one row each, kept as the keyframes and deltas that the agents sent.
// Every lookup is a seek in an index, so its cost does not follow the length of history.
#pragma once

#include "proto/delta.h"
#include "server/store/processes.h"

/// The caller has checked that the body follows `tail`.
LH_MUST_USE struct lh_error *store_add_snapshot(struct transaction *tx,
                                                const struct process_tail *tail,
                                                const struct lh_delta_summary *summary,
                                                struct lh_bytes body);

/// Where a snapshot is. Lookups that find none leave `id` 0.
struct snapshot_place {
    int64_t id, process;
    int64_t age_ms, keyframe_age_ms, resumed_age_ms;
    bool paused, final;
};

struct time_range {
    int64_t since_unix_ms, until_unix_ms; // both included
};

static inline bool time_range_has(struct time_range range, int64_t time_unix_ms)
{
    return time_unix_ms >= range.since_unix_ms && time_unix_ms <= range.until_unix_ms;
}

LH_MUST_USE struct lh_error *store_find_snapshot(struct transaction *tx, int64_t id,
                                                 struct snapshot_place *place);

/// The first that is at least this old.
LH_MUST_USE struct lh_error *store_find_snapshot_from(struct transaction *tx, int64_t process,
                                                      int64_t age_ms, struct snapshot_place *place);

/// The last that is younger than `age_ms`.
LH_MUST_USE struct lh_error *store_find_snapshot_below(struct transaction *tx, int64_t process,
                                                       int64_t age_ms,
                                                       struct snapshot_place *place);

LH_MUST_USE struct lh_error *store_find_first_snapshot(struct transaction *tx, int64_t process,
                                                       struct time_range range,
                                                       struct snapshot_place *place);

LH_MUST_USE struct lh_error *store_find_last_snapshot(struct transaction *tx, int64_t process,
                                                      struct time_range range, bool may_be_final,
                                                      struct snapshot_place *place);

/// The last that is neither final nor paused. Unlike the others, it steps over each one that is.
LH_MUST_USE struct lh_error *store_find_last_sampled(struct transaction *tx, int64_t process,
                                                     struct time_range range,
                                                     struct snapshot_place *place);

LH_MUST_USE struct lh_error *store_summarize_snapshot(struct transaction *tx,
                                                      struct lh_arena *arena, int64_t id,
                                                      struct lh_delta_summary *summary);

/// Applies the bodies of the place's process, from `from_age_ms` up to the place.
LH_MUST_USE struct lh_error *store_replay(struct transaction *tx, int64_t from_age_ms,
                                          const struct snapshot_place *place,
                                          struct lh_replay *replay);

// These say that the call of the like name will follow. See database_read_ahead.
LH_MUST_USE struct lh_error *store_expect_snapshot_from(struct transaction *tx, int64_t process,
                                                        int64_t age_ms);
LH_MUST_USE struct lh_error *store_expect_replay(struct transaction *tx, int64_t from_age_ms,
                                                 const struct snapshot_place *place);
