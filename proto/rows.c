#include "proto/rows.h"

struct lh_row lh_cursor_whole_row(const struct lh_cursor *at,
                                  struct lh_cohort cohorts[LH_MAX_COHORTS])
{
    struct lh_row row = at->row;
    row.cohorts = cohorts;
    LH_EACH_COHORT (held, at) {
        while (row.cohort_count < held.number)
            cohorts[row.cohort_count++] = (struct lh_cohort){0};
        cohorts[row.cohort_count++] = held.cohort;
    }
    return row;
}

/// False if a figure is too large.
static bool count_cells(const struct lh_snapshot *snapshot, size_t *count)
{
    bool fits = true;
    LH_EACH_ROW (at, snapshot) {
        *count += at.row.inherited.bytes || at.row.inherited.samples;
        fits &= lh_cell_fits((struct lh_cohort){at.row.live_bytes, at.row.samples}) &&
                lh_cell_fits(at.row.inherited) &&
                (uint64_t)(at.row.live_count | at.row.freed_samples) <= UINT32_MAX;
        LH_EACH_COHORT (held, &at) {
            ++*count;
            fits &= lh_cell_fits(held.cohort);
        }
    }
    return fits && *count <= LH_PACKED_MOST_CELLS;
}

static struct lh_packed_row pack_row(const struct lh_cursor *at, lh_packed_cell *cells,
                                     size_t *next_cell)
{
    const struct lh_row *row = &at->row;
    struct lh_packed_row packed = {
        .live = lh_cell_pack((struct lh_cohort){row->live_bytes, row->samples}),
        .stack = row->stack,
        .live_count = (uint32_t)row->live_count,
        .freed_samples = (uint32_t)row->freed_samples,
        .first_cell = (uint32_t)*next_cell,
        .kind = row->kind,
        .size_class = row->size_class,
        .has_inherited = row->inherited.bytes || row->inherited.samples};
    if (packed.has_inherited)
        cells[(*next_cell)++] = lh_cell_pack(row->inherited);
    LH_EACH_COHORT (held, at) {
        packed.cohort_set |= 1U << held.number;
        cells[(*next_cell)++] = lh_cell_pack(held.cohort);
    }
    return packed;
}

struct lh_error *lh_snapshot_pack(struct lh_arena *arena, const struct lh_snapshot *snapshot,
                                  struct lh_snapshot *copy)
{
    size_t cell_count = 0;
    if (!count_cells(snapshot, &cell_count))
        return lh_snapshot_copy(arena, snapshot, copy);
    struct lh_packed_row *rows = LH_NEW(arena, struct lh_packed_row, snapshot->row_count);
    lh_packed_cell *cells = LH_NEW(arena, lh_packed_cell, cell_count);
    LH_TRY_ALLOC(rows && cells);
    size_t next_cell = 0;
    LH_EACH_ROW (at, snapshot)
        rows[at.next - 1] = pack_row(&at, cells, &next_cell);
    *copy = *snapshot;
    copy->rows = NULL;
    copy->packed_rows = rows;
    copy->packed_cells = cells;
    return NULL;
}
