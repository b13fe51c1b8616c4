// The firings of triggers. One is pending from its arrival until the server has acted on it.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

enum { STORE_MOST_FIRINGS = 1000 }; // of a trigger that lead; and as many that do not

/// Does nothing if it is stored already, or its trigger is gone.
LH_MUST_USE struct lh_error *store_add_firing(struct transaction *tx, const char *node,
                                              const Lh__FiringReport *told, int64_t now_unix_ms);

struct stored_firing {
    uint64_t key, trigger_id;
    int64_t arrived_unix_ms;
    bool awaits_snapshot; // its agent took one: that of `process` at `age_ms`
    uint64_t process;
    int64_t age_ms;
    Lh__Firing *shown; // without its trigger's name
};

typedef LH_VECTOR(struct stored_firing) stored_firings;

/// In the order of their arrival.
LH_MUST_USE struct lh_error *store_list_pending_firings(struct transaction *tx,
                                                        struct lh_arena *arena, int64_t most,
                                                        stored_firings *list);

/// The newest `most`, and how many there are.
LH_MUST_USE struct lh_error *store_list_firings(struct transaction *tx, struct lh_arena *arena,
                                                uint64_t trigger_id, int64_t most,
                                                stored_firings *list, int64_t *total);

/// A leading firing of the same trigger and service, less than `span_ms` before or after this one;
/// by preference one with a hunt. NULL if there is none.
LH_MUST_USE struct lh_error *store_find_leader(struct transaction *tx, struct lh_arena *arena,
                                               const struct stored_firing *firing, int64_t span_ms,
                                               const Lh__Firing **leader);

/// Saves `shown`, and drops the trigger's oldest firings beyond the limit. `*was_pending` is false
/// if the firing has been settled or removed meanwhile.
LH_MUST_USE struct lh_error *store_settle_firing(struct transaction *tx,
                                                 const struct stored_firing *firing, bool leads,
                                                 bool *was_pending);
