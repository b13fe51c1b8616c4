// The retention job's own state, and its queue of visits to processes and nodes.
#pragma once

#include "proto/retention.h"
#include "server/store/counters/samples.h"

enum { NOBODY_TO_HURRY = -1 };

struct retention_state {
    int64_t turn; // 0 until it is first saved
    int64_t clock_unix_ms;
    struct retention_policy in_force;
    int64_t max_bytes, cuts, changed_unix_ms;
    bool is_at_floor, is_over;
    int64_t hurried_process; // how far store_hurry_visits has got
};

LH_MUST_USE struct lh_error *store_load_retention(struct transaction *tx,
                                                  struct retention_state *state);

/// Only the state's clock; left alone if there is none yet.
LH_MUST_USE struct lh_error *store_read_retention_clock(struct transaction *tx,
                                                        int64_t *clock_unix_ms);

/// Fails if another server has saved since this one loaded. Every change to history goes with a
/// save, so two servers never act on plans that exclude each other.
LH_MUST_USE struct lh_error *store_save_retention(struct transaction *tx,
                                                  struct retention_state *state);

/// What lies below a mark has been thinned to that tier, or further.
struct thinning_marks {
    int64_t hourly, daily;
};

enum { UPKEEP_NEW = 0, UPKEEP_AT_ONCE = 1 }; // as times that are due

/// A process or a node, as retention sees it.
struct upkeep {
    struct sample_owner owner;
    const char *node;
    uint64_t key; // for a node, a hash of its name
    int64_t due_unix_ms;
    struct thinning_marks samples, snapshots; // times, and ages
    struct life life;
    int64_t pid, last_age_ms, last_snapshot_unix_ms;
    const char *exit_reason;
    int64_t last_seen_unix_ms;  // of the node; INT64_MAX if it never was
    int64_t node_clock_unix_ms; // the time of its latest counters, or 0
    bool is_forgotten;
};

typedef LH_VECTOR(struct upkeep) upkeeps;

/// The longest overdue first.
LH_MUST_USE struct lh_error *store_list_due(struct transaction *tx, struct lh_arena *arena,
                                            bool of_nodes, int64_t now_unix_ms, int64_t most,
                                            upkeeps *list);

/// Whether it is gone, is due at another time, or has another end than when it was listed. The
/// first function saves the second a round trip.
LH_MUST_USE struct lh_error *store_expect_upkeep(struct transaction *tx,
                                                 const struct upkeep *listed);
LH_MUST_USE struct lh_error *store_recheck_upkeep(struct transaction *tx,
                                                  const struct upkeep *listed, bool *has_changed);

/// Its marks and when it is due.
LH_MUST_USE struct lh_error *store_save_upkeep(struct transaction *tx, const struct upkeep *upkeep);

/// Makes the `most` processes after `*process` due, and moves that on. After the last it does the
/// nodes, and gives NOBODY_TO_HURRY.
LH_MUST_USE struct lh_error *store_hurry_visits(struct transaction *tx, int64_t most,
                                                int64_t *process);

/// Lowers the time to the slowest clock of the nodes that have been heard since then.
LH_MUST_USE struct lh_error *store_find_slowest_clock(struct transaction *tx, int64_t *now_unix_ms);

/// For `status`. Each is left alone if there is none.
LH_MUST_USE struct lh_error *store_find_oldest_snapshot(struct transaction *tx,
                                                        int64_t *time_unix_ms);
LH_MUST_USE struct lh_error *store_find_earliest_due(struct transaction *tx, int64_t *due_unix_ms);
