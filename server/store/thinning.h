// Lists snapshots without their bodies, and removes or rewrites snapshots and samples.
#pragma once

#include "server/store/retention.h"

struct segment_entry {
    int64_t age_ms, time_unix_ms;
    bool is_sampled; // neither paused nor final
};

struct stored_segment {
    LH_VECTOR(struct segment_entry) entries;
    struct time_range times;
    bool has_next;
    struct segment_entry next; // the keyframe after it
};

/// The first segment from this age on. It has no entries if there is none.
LH_MUST_USE struct lh_error *store_list_segment(struct transaction *tx, struct lh_arena *arena,
                                                int64_t process, int64_t from_age_ms,
                                                struct stored_segment *segment);

/// The time of the last snapshot that is younger than `age_ms`; 0 if there is none.
LH_MUST_USE struct lh_error *store_find_time_below(struct transaction *tx, int64_t process,
                                                   int64_t age_ms, int64_t *time_unix_ms);

/// Notes that a snapshot was taken on command, so that somebody may hold its id.
LH_MUST_USE struct lh_error *store_note_asked(struct transaction *tx, const char *node,
                                              uint64_t key, int64_t age_ms);

/// Adds the ages of those snapshots, and of the ones that triggers' firings name.
LH_MUST_USE struct lh_error *store_list_kept_ages(struct transaction *tx,
                                                  const struct upkeep *process,
                                                  struct lh_map *asked, struct lh_map *named);

/// Lowers the time to that of the earliest snapshot that must stay however old it is: in a
/// process's last segment, or needed for one that a firing names.
LH_MUST_USE struct lh_error *store_find_earliest_needed(struct transaction *tx,
                                                        int64_t *before_unix_ms);

/// The same for imports, which stay whole until retention has first thinned their owners.
LH_MUST_USE struct lh_error *store_find_earliest_imported(struct transaction *tx,
                                                          int64_t *before_unix_ms);

enum edit_kind {
    EDIT_FILE_SAMPLES, // those that wait, and with them the rest of the node's
    EDIT_THIN_SAMPLES,
    EDIT_DROP_SNAPSHOTS,
    EDIT_REPLACE_BODY,
    EDIT_BEGIN_SEGMENT, // the first has become the keyframe of the rest
};

struct history_edit {
    enum edit_kind kind;
    struct sample_owner owner;
    struct time_range times; // for snapshots they only spare PostgreSQL the other partitions
    int64_t first_age_ms, last_age_ms;
    struct lh_bytes body;        // from store_pack_body
    const int64_t *kept_unix_ms; // the samples in `times` that stay
    size_t kept_count;
};

typedef LH_VECTOR(struct history_edit) history_edits;

/// A copy of a keyframe or a delta, as it is stored.
LH_MUST_USE struct lh_error *store_pack_body(struct lh_arena *arena, struct lh_bytes body,
                                             struct lh_bytes *stored);

LH_MUST_USE struct lh_error *store_edit_history(struct transaction *tx,
                                                const struct history_edit *edit);
