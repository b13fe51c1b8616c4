// The tables of filed samples. A row is a strip (strip.h), under the time of its first sample, and
// an owner's strips do not overlap. Lists of samples are in order of time, with no time twice.
//
// A damaged strip is logged and read as far as it goes: a failure would stop all nodes' reports.
#pragma once

#include "server/store/counters/strip.h"
#include "server/store/snapshots.h"

/// Whose samples: a process's if `node` is NULL.
struct sample_owner {
    int64_t process;
    const char *node;
};

/// Adds the first `most` that are in the range.
LH_MUST_USE struct lh_error *store_list_filed(struct transaction *tx, struct lh_arena *arena,
                                              struct sample_owner owner, struct time_range range,
                                              int64_t most, stored_samples *list);

/// Saves the next function a round trip, where that is not only for those in depth.
LH_MUST_USE struct lh_error *
store_expect_last_filed(struct transaction *tx, struct sample_owner owner, struct time_range range);

/// The time is -1 if the range has none. Only a process has samples in depth.
LH_MUST_USE struct lh_error *store_find_last_filed(struct transaction *tx, struct lh_arena *arena,
                                                   struct sample_owner owner,
                                                   struct time_range range, bool only_in_depth,
                                                   struct stored_sample *last);

struct samples_to_file {
    struct sample_owner owner;
    const char *service; // a process's
    const struct stored_sample *items;
    size_t count;
};

/// The caller knows that they are later than all of the owner's that are filed.
LH_MUST_USE struct lh_error *store_append_filed(struct transaction *tx,
                                                const struct samples_to_file *samples);

enum filed_twins { KEEP_FILED_TWINS, REPLACE_FILED_TWINS }; // those of the same time

/// For samples of any time. `has_changed` may be NULL.
LH_MUST_USE struct lh_error *store_merge_filed(struct transaction *tx,
                                               const struct samples_to_file *samples,
                                               enum filed_twins twins, bool *has_changed);

/// Removes those in the range, but for those at the kept times, which rise.
LH_MUST_USE struct lh_error *store_thin_filed(struct transaction *tx, struct sample_owner owner,
                                              struct time_range range, const int64_t *kept_unix_ms,
                                              size_t kept_count);

LH_MUST_USE struct lh_error *store_drop_filed(struct transaction *tx, struct sample_owner owner);
