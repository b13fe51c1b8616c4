// A snapshot as the agent holds it: nearly as small as its keyframe, with equal bytes for equal
// rows, so that a delta unpacks only the rows that changed. It never leaves the agent, and so its
// bytes need no checks. Pure.
#pragma once

#include "base/vector.h"
#include "proto/snapshot.h"

enum {
    COMPACT_REST, // what is in no other cell
    COMPACT_INHERITED,
    COMPACT_FIRST_COHORT,
    COMPACT_CELL_COUNT = COMPACT_FIRST_COHORT + LH_MAX_COHORTS,
};

/// A row whose totals are those of its cells.
struct compact_row {
    uint64_t stack;
    uint8_t kind, size_class;
    int64_t live_count, freed_samples;
    uint64_t filled; // a bit for each cell that holds something; the others are undefined
    struct lh_cohort cells[COMPACT_CELL_COUNT];
};

/// `part` must hold something.
static inline void compact_row_add(struct compact_row *row, unsigned cell, struct lh_cohort part)
{
    if (row->filled >> cell & 1) {
        part.bytes += row->cells[cell].bytes;
        part.samples += row->cells[cell].samples;
    }
    row->cells[cell] = part;
    row->filled |= UINT64_C(1) << cell;
}

/// Zeroed, it is empty.
struct compact_snapshot {
    struct lh_snapshot heading; // with the number of rows, but not the rows
    int64_t live_bytes[LH_KIND_COUNT];
    LH_VECTOR(uint8_t) rows;
};

void compact_snapshot_deinit(struct compact_snapshot *snapshot);

/// Rows come in the order of lh_row_compare, and the caller keeps their sums within
/// LH_MAX_QUANTITY. False if there is no memory.
LH_MUST_USE bool compact_snapshot_append(struct compact_snapshot *snapshot,
                                         const struct compact_row *row);

/// Replaces `copy`, which then has no room to spare. After a failure it is as it was.
LH_MUST_USE struct lh_error *compact_snapshot_copy(const struct compact_snapshot *snapshot,
                                                   struct compact_snapshot *copy);

struct compact_body {
    struct lh_bytes bytes;
    LH_VECTOR(uint64_t) new_stacks; // those that the base does not have
};

/// Gives the same bytes as lh_delta_encode: a keyframe if `base` is NULL.
LH_MUST_USE struct lh_error *compact_snapshot_encode(const struct compact_snapshot *base,
                                                     const struct compact_snapshot *snapshot,
                                                     struct lh_arena *arena,
                                                     struct compact_body *body);
