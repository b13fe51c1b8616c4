// The findings that the server follows over time, and the mutes. The id of either is never evicted
// from the table of findings.h.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

typedef LH_VECTOR(Lh__StoredFinding *) stored_findings;
typedef LH_VECTOR(Lh__Mute *) stored_mutes;

/// A service's; with NULL, all.
LH_MUST_USE struct lh_error *store_list_tracked(struct transaction *tx, struct lh_arena *arena,
                                                const char *service, stored_findings *list);

/// `*stored` is NULL if it is not tracked.
LH_MUST_USE struct lh_error *store_get_tracked(struct transaction *tx, struct lh_arena *arena,
                                               const char *id, Lh__StoredFinding **stored);

LH_MUST_USE struct lh_error *store_list_tracked_due(struct transaction *tx, struct lh_arena *arena,
                                                    int64_t now_unix_ms, int64_t most,
                                                    stored_findings *list);

LH_MUST_USE struct lh_error *
store_put_tracked(struct transaction *tx, const Lh__StoredFinding *stored, int64_t due_unix_ms);
LH_MUST_USE struct lh_error *store_delete_tracked(struct transaction *tx, const char *id);

struct tracked_bounds {
    int64_t of_a_service, in_all;
};

/// At a bound, it drops the fixed or lapsed finding that ended first. Live ones stay.
LH_MUST_USE struct lh_error *store_make_room_to_track(struct transaction *tx, const char *service,
                                                      struct tracked_bounds bounds, bool *has_room);

/// Those that have not run out, the first to do so first.
LH_MUST_USE struct lh_error *store_list_mutes(struct transaction *tx, struct lh_arena *arena,
                                              int64_t now_unix_ms, stored_mutes *list);

/// Replaces the one of the same finding, or pattern and service, and drops those that had run out
/// when it was made.
LH_MUST_USE struct lh_error *store_put_mute(struct transaction *tx, const Lh__Mute *mute);
LH_MUST_USE struct lh_error *store_delete_mute(struct transaction *tx, const Lh__Mute *mute);
