// Hunts. The job alone rewrites a record; a request to stop has a column of its own, so that the
// two never overwrite each other.
#pragma once

#include "proto/hunt_record.pb-c.h"
#include "proto/pb.h"
#include "server/store/store.h"

/// Older ones go when a new one is added, once they have nothing left to put back.
enum { STORE_HUNTS_KEPT = 200 };

struct stored_hunt {
    int64_t id;
    const char *stopped_by; // or NULL
    struct lh_bytes body;   // `record`, packed
    Lh__HuntRecord *record;
};

typedef LH_VECTOR(struct stored_hunt) stored_hunts;

/// 0 if there is none. The newest is never dropped, so the next number has never been used.
LH_MUST_USE struct lh_error *store_newest_hunt_id(struct transaction *tx, int64_t *id);

/// 0 if no hunt was started with this key.
LH_MUST_USE struct lh_error *store_find_hunt_id(struct transaction *tx, const char *key,
                                                int64_t *id);

/// `key` may be NULL.
LH_MUST_USE struct lh_error *store_add_hunt(struct transaction *tx, int64_t id, const char *key,
                                            struct lh_bytes body);

LH_MUST_USE struct lh_error *store_update_hunt(struct transaction *tx, int64_t id,
                                               struct lh_bytes body, bool is_at_rest);

/// The first to ask is remembered.
LH_MUST_USE struct lh_error *store_stop_hunt(struct transaction *tx, int64_t id, const char *by);

/// The newest whose id is at most this. `hunt->record` is NULL if there is none.
LH_MUST_USE struct lh_error *store_get_hunt_from(struct transaction *tx, struct lh_arena *arena,
                                                 int64_t id, struct stored_hunt *hunt);

/// Those that are not at rest, the oldest first.
LH_MUST_USE struct lh_error *store_list_busy_hunts(struct transaction *tx, struct lh_arena *arena,
                                                   stored_hunts *hunts);
