// Snapshots as bytes. A keyframe stands alone; a delta holds only the rows that differ from the
// snapshot before it. A keyframe and its deltas are a segment. The server stores these very bytes.
#pragma once

#include "proto/snapshot.h"

/// A keyframe if `base` is NULL. A base must be older and have cohorts no wider.
LH_MUST_USE struct lh_error *lh_delta_encode(struct lh_arena *arena, const struct lh_snapshot *base,
                                             const struct lh_snapshot *snapshot,
                                             struct lh_bytes *body);

/// Writes the same bytes a row at a time, for a caller that knows which rows have changed. It tells
/// of the base's rows in their order, and then of the added ones in theirs. It checks only the
/// headings and the rows that it is given.
struct lh_delta_writer;

/// Looks at no rows.
LH_MUST_USE struct lh_error *lh_delta_writer_create(const struct lh_snapshot *base,
                                                    const struct lh_snapshot *snapshot,
                                                    struct lh_delta_writer **writer);
void lh_delta_writer_destroy(struct lh_delta_writer *writer);

/// `index` is the row's in the base, which had it as `before`.
LH_MUST_USE struct lh_error *lh_delta_write_kept(struct lh_delta_writer *writer, size_t index,
                                                 const struct lh_row *before,
                                                 const struct lh_row *after);
LH_MUST_USE struct lh_error *lh_delta_write_gone(struct lh_delta_writer *writer, size_t index);
LH_MUST_USE struct lh_error *lh_delta_write_added(struct lh_delta_writer *writer,
                                                  const struct lh_row *row);

/// `live_bytes` are those of all the snapshot's rows.
LH_MUST_USE struct lh_error *lh_delta_writer_finish(struct lh_delta_writer *writer,
                                                    const int64_t live_bytes[LH_KIND_COUNT],
                                                    struct lh_arena *arena, struct lh_bytes *body);

/// What can be told of a body without its base.
struct lh_delta_summary {
    bool is_keyframe;
    int64_t base_age_ms;
    size_t base_row_count;
    int64_t time_unix_ms, age_ms;
    size_t row_count;
    int64_t live_bytes[LH_KIND_COUNT];
    int64_t lost_samples, resumed_age_ms;
    bool paused, final;
    const uint64_t *added_stacks; // of the rows that the base lacks; may repeat
    size_t added_count;
};

/// Checks all that needs no base.
LH_MUST_USE struct lh_error *lh_delta_inspect(struct lh_arena *arena, struct lh_bytes body,
                                              struct lh_delta_summary *summary);

/// Rebuilds a process's snapshots from its bodies, in order. A delta costs in proportion to what
/// it changes, as far as that can be had.
struct lh_replay;

/// NULL if there is no memory.
LH_MUST_USE struct lh_replay *lh_replay_create(void);
void lh_replay_destroy(struct lh_replay *replay);

/// A delta against any snapshot but the current one is LH_NOT_FOUND. After any error there is no
/// current snapshot until the next keyframe.
LH_MUST_USE struct lh_error *lh_replay_apply(struct lh_replay *replay, struct lh_bytes body);

/// Copies the current snapshot.
LH_MUST_USE struct lh_error *lh_replay_current(struct lh_replay *replay, struct lh_arena *arena,
                                               struct lh_snapshot *snapshot);

/// The same, as lh_snapshot_pack would.
LH_MUST_USE struct lh_error *lh_replay_current_packed(struct lh_replay *replay,
                                                      struct lh_arena *arena,
                                                      struct lh_snapshot *snapshot);
