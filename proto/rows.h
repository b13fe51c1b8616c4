// Reads a snapshot's rows in either of their forms. Plain rows are easy to make and to change.
// Packed rows keep only the cohorts that hold something, in narrow fields, so that the millions of
// rows of a large service fit in memory and are quick to pass over.
#pragma once

#include "proto/snapshot.h"

enum { LH_PACKED_SAMPLE_BITS = 24, LH_PACKED_BYTE_BITS = 64 - LH_PACKED_SAMPLE_BITS };
enum { LH_PACKED_INDEX_BITS = 24, LH_PACKED_MOST_CELLS = (1 << LH_PACKED_INDEX_BITS) - 1 };
enum { LH_PACKED_AHEAD_BYTES = 1024 };

/// Bytes above samples.
typedef uint64_t lh_packed_cell;

struct lh_packed_row {
    lh_packed_cell live;
    uint64_t stack;
    uint32_t live_count, freed_samples;
    uint32_t cohort_set; // bit i is set if cohort i holds something
    /// Its cells are what it inherited, if anything, and then the cohorts of the set.
    uint32_t first_cell : LH_PACKED_INDEX_BITS;
    uint32_t kind : 3, size_class : 4, has_inherited : 1;
};

static inline bool lh_cell_fits(struct lh_cohort cell)
{
    return !((uint64_t)cell.bytes >> LH_PACKED_BYTE_BITS |
             (uint64_t)cell.samples >> LH_PACKED_SAMPLE_BITS);
}

static inline lh_packed_cell lh_cell_pack(struct lh_cohort cell)
{
    return (uint64_t)cell.bytes << LH_PACKED_SAMPLE_BITS | (uint64_t)cell.samples;
}

static inline struct lh_cohort lh_cell_unpack(lh_packed_cell cell)
{
    return (struct lh_cohort){(int64_t)(cell >> LH_PACKED_SAMPLE_BITS),
                              (int64_t)(cell & ((1U << LH_PACKED_SAMPLE_BITS) - 1))};
}

/// A place among a snapshot's rows.
struct lh_cursor {
    const struct lh_snapshot *snapshot;
    size_t next;
    const lh_packed_cell *cells;
    /// The current row, but with no cohorts: most readers need none, and the rest ask below.
    struct lh_row row;
};

/// Has the processor fetch a row that will be read soon.
static inline void lh_row_expect(const struct lh_snapshot *snapshot, size_t index)
{
    if (snapshot->packed_rows)
        __builtin_prefetch(&snapshot->packed_rows[index], 0, 2);
}

/// A cursor on the row of this index.
static inline struct lh_cursor lh_cursor_at(const struct lh_snapshot *snapshot, size_t index)
{
    struct lh_cursor at = {.snapshot = snapshot, .next = index + 1};
    if (!snapshot->packed_rows) {
        at.row = snapshot->rows[index];
        at.row.cohort_count = 0;
        return at;
    }
    const struct lh_packed_row *packed = &snapshot->packed_rows[index];
    at.cells = snapshot->packed_cells + packed->first_cell;
    // Snapshots are mostly read in order, and a fleet's lie in no cache.
    __builtin_prefetch((const void *)((uintptr_t)packed + LH_PACKED_AHEAD_BYTES));
    __builtin_prefetch((const void *)((uintptr_t)at.cells + LH_PACKED_AHEAD_BYTES));
    at.row.inherited = lh_cell_unpack(packed->has_inherited ? *at.cells++ : 0);
    at.row.stack = packed->stack;
    at.row.kind = packed->kind;
    at.row.size_class = packed->size_class;
    at.row.live_bytes = lh_cell_unpack(packed->live).bytes;
    at.row.samples = lh_cell_unpack(packed->live).samples;
    at.row.live_count = packed->live_count;
    at.row.freed_samples = packed->freed_samples;
    return at;
}

static inline bool lh_cursor_advance(struct lh_cursor *at)
{
    if (at->next == at->snapshot->row_count)
        return false;
    *at = lh_cursor_at(at->snapshot, at->next);
    return true;
}

/// A loop in which `at` is a struct lh_cursor.
#define LH_EACH_ROW(at, of)                                                                        \
    for (struct lh_cursor at = {.snapshot = (of)}; lh_cursor_advance(&(at));)

/// A place among the cohorts of a row that hold something, oldest first.
struct lh_held_cohort {
    uint32_t number;
    struct lh_cohort cohort;
    uint32_t later_set;
    const lh_packed_cell *later_cells;
};

static inline struct lh_held_cohort lh_held_cohorts_of(const struct lh_cursor *at)
{
    struct lh_held_cohort held = {.later_cells = at->cells};
    if (at->snapshot->packed_rows) {
        held.later_set = at->snapshot->packed_rows[at->next - 1].cohort_set;
        return held;
    }
    const struct lh_row *row = &at->snapshot->rows[at->next - 1];
    for (uint32_t i = 0; i < row->cohort_count; i++)
        held.later_set |= (uint32_t)(row->cohorts[i].bytes || row->cohorts[i].samples) << i;
    return held;
}

static inline bool lh_held_cohort_advance(const struct lh_cursor *at, struct lh_held_cohort *held)
{
    if (!held->later_set)
        return false;
    held->number = (uint32_t)__builtin_ctz(held->later_set);
    held->later_set &= held->later_set - 1;
    held->cohort = at->snapshot->packed_rows
                       ? lh_cell_unpack(*held->later_cells++)
                       : at->snapshot->rows[at->next - 1].cohorts[held->number];
    return true;
}

/// A loop over the row that the cursor `at` points to, in which `held` is a struct lh_held_cohort.
#define LH_EACH_COHORT(held, at)                                                                   \
    for (struct lh_held_cohort held = lh_held_cohorts_of(at); lh_held_cohort_advance(at, &(held));)

/// The current row with its cohorts, which are written to `cohorts`.
struct lh_row lh_cursor_whole_row(const struct lh_cursor *at,
                                  struct lh_cohort cohorts[LH_MAX_COHORTS]);

/// A deep copy with packed rows, or with plain ones if a figure is too large to pack.
LH_MUST_USE struct lh_error *lh_snapshot_pack(struct lh_arena *arena,
                                              const struct lh_snapshot *snapshot,
                                              struct lh_snapshot *copy);
