// Writes a snapshot as the columns of delta.proto.
#include <stdlib.h>

#include "proto/delta.h"
#include "proto/delta_rules.h"
#include "proto/pb.h"

struct encoder {
    Lh__Delta delta; // without its columns, until they are whole
    int64_t live_bytes[LH_KIND_COUNT];
    int64_t fold_factor;
    size_t next_untouched; // the base's first row after the last one touched
    // All on the heap, which takes back what they outgrow.
    LH_VECTOR(const struct lh_row *) added;
    LH_VECTOR(uint64_t) added_stacks;
    LH_VECTOR(uint32_t) touched, added_classes, cell_counts, cells;
    LH_VECTOR(int64_t) count_surprises, freed_changes, sample_changes, byte_surprises;
};

/// A row as the format sees it.
struct row_cells {
    const struct lh_row *row;
    uint32_t count; // the rest are empty, and not filled in
    struct lh_cohort cells[LH_CELL_COUNT];
};

static void encoder_deinit(struct encoder *encoder)
{
    free(encoder->added.items);
    free(encoder->added_stacks.items);
    free(encoder->touched.items);
    free(encoder->added_classes.items);
    free(encoder->cell_counts.items);
    free(encoder->cells.items);
    free(encoder->count_surprises.items);
    free(encoder->freed_changes.items);
    free(encoder->sample_changes.items);
    free(encoder->byte_surprises.items);
}

static void split_into_cells(const struct lh_row *row, int64_t fold_factor, struct row_cells *split)
{
    struct lh_cohort *cohorts = &split->cells[LH_CELL_FIRST_COHORT];
    struct lh_cohort rest = {row->live_bytes - row->inherited.bytes,
                             row->samples - row->inherited.samples};
    for (size_t i = 0; i < row->cohort_count; i++) {
        cohorts[i] = row->cohorts[i];
        rest.bytes -= cohorts[i].bytes;
        rest.samples -= cohorts[i].samples;
    }
    split->row = row;
    split->cells[LH_CELL_REST] = rest;
    split->cells[LH_CELL_INHERITED] = row->inherited;
    split->count = LH_CELL_FIRST_COHORT + lh_cohorts_fold(cohorts, row->cohort_count, fold_factor);
}

static struct lh_cohort cell_of(const struct row_cells *split, uint32_t cell)
{
    return cell < split->count ? split->cells[cell] : (struct lh_cohort){0};
}

/// A row's last cohort is never empty, so equal rows have as many cells.
static bool are_same(const struct row_cells *a, const struct row_cells *b)
{
    return a->row->live_count == b->row->live_count &&
           a->row->freed_samples == b->row->freed_samples && a->count == b->count &&
           memcmp(a->cells, b->cells, a->count * sizeof *a->cells) == 0;
}

static bool is_unchanged(const struct lh_row *a, const struct lh_row *b)
{
    return a->live_bytes == b->live_bytes && a->live_count == b->live_count &&
           a->samples == b->samples && a->freed_samples == b->freed_samples &&
           a->inherited.bytes == b->inherited.bytes &&
           a->inherited.samples == b->inherited.samples && a->cohort_count == b->cohort_count &&
           (!a->cohort_count ||
            memcmp(a->cohorts, b->cohorts, a->cohort_count * sizeof *a->cohorts) == 0);
}

static int64_t surprise(int64_t change, uint64_t expected)
{
    return (int64_t)((uint64_t)change - expected);
}

static struct lh_error *write_cell(struct encoder *encoder, uint32_t cell, struct lh_cohort change,
                                   struct lh_cohort total)
{
    uint64_t expected =
        lh_delta_expected(total.bytes, total.samples, encoder->delta.sample_bytes, change.samples);
    LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->cells, cell));
    LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->sample_changes, change.samples));
    LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->byte_surprises, surprise(change.bytes, expected)));
    return NULL;
}

static struct lh_error *write_change(struct encoder *encoder, const struct row_cells *from,
                                     const struct row_cells *to)
{
    const struct lh_row *before = from->row, *after = to->row;
    struct lh_cohort total = {before->live_bytes, before->samples};
    uint32_t cell_count = 0;
    for (uint32_t cell = 0; cell < LH_MAX(from->count, to->count); cell++) {
        struct lh_cohort was = cell_of(from, cell), is = cell_of(to, cell);
        struct lh_cohort change = {is.bytes - was.bytes, is.samples - was.samples};
        if (!change.bytes && !change.samples)
            continue;
        LH_TRY(write_cell(encoder, cell, change, total));
        total.bytes += change.bytes;
        total.samples += change.samples;
        cell_count++;
    }
    int64_t count_surprise = surprise(after->live_count - before->live_count,
                                      lh_delta_expected(before->live_count, before->samples, 1,
                                                        after->samples - before->samples));
    LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->cell_counts, cell_count));
    LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->count_surprises, count_surprise));
    LH_TRY_ALLOC(
        LH_PUSH(NULL, &encoder->freed_changes, after->freed_samples - before->freed_samples));
    return NULL;
}

static struct lh_error *write_touched(struct encoder *encoder, size_t index, bool goes)
{
    uint32_t touched = (uint32_t)(2 * (index - encoder->next_untouched) + goes);
    encoder->next_untouched = index + 1;
    LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->touched, touched));
    return NULL;
}

static struct lh_error *write_kept(struct encoder *encoder, size_t index,
                                   const struct lh_row *before, const struct lh_row *after)
{
    if (encoder->fold_factor == 1 && is_unchanged(before, after)) // most are, and need no splitting
        return NULL;
    struct row_cells from, to;
    split_into_cells(before, encoder->fold_factor, &from);
    split_into_cells(after, 1, &to);
    if (are_same(&from, &to))
        return NULL;
    LH_TRY(write_touched(encoder, index, false));
    return write_change(encoder, &from, &to);
}

static struct lh_error *write_added(struct encoder *encoder, const struct lh_row *row)
{
    LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->added_stacks, row->stack));
    LH_TRY_ALLOC(
        LH_PUSH(NULL, &encoder->added_classes, LH_CLASSES_PER_KIND * row->kind + row->size_class));
    static const struct lh_row no_row;
    static const struct row_cells nothing = {.row = &no_row};
    struct row_cells to;
    split_into_cells(row, 1, &to);
    return write_change(encoder, &nothing, &to);
}

static struct lh_error *write_rows(struct encoder *encoder, const struct lh_snapshot *base,
                                   const struct lh_snapshot *snapshot)
{
    for (size_t from = 0, to = 0; from < base->row_count || to < snapshot->row_count;) {
        int order = from == base->row_count ? 1 : -1;
        if (from < base->row_count && to < snapshot->row_count)
            order = lh_row_compare(&base->rows[from], &snapshot->rows[to]);
        if (order < 0)
            LH_TRY(write_touched(encoder, from, true));
        else if (order > 0)
            LH_TRY_ALLOC(LH_PUSH(NULL, &encoder->added, &snapshot->rows[to]));
        else
            LH_TRY(write_kept(encoder, from, &base->rows[from], &snapshot->rows[to]));
        from += order <= 0;
        to += order >= 0;
    }
    for (size_t i = 0; i < encoder->added.count; i++)
        LH_TRY(write_added(encoder, encoder->added.items[i]));
    return NULL;
}

/// What a reader would refuse is refused here, where the fault lies.
static struct lh_error *check_snapshot(const struct lh_snapshot *snapshot, struct lh_tally *tally)
{
    LH_TRY(lh_snapshot_check_heading(snapshot));
    for (size_t i = 0; i < snapshot->row_count; i++) {
        LH_TRY(lh_row_check(&snapshot->rows[i], snapshot->cohort_seconds));
        if (i && lh_row_compare(&snapshot->rows[i - 1], &snapshot->rows[i]) >= 0)
            return lh_error_new(LH_MALFORMED, "a snapshot's rows are out of order");
        lh_tally_row(tally, &snapshot->rows[i], 1);
    }
    return lh_tally_check(tally);
}

static struct lh_error *write_heading(struct encoder *encoder, const struct lh_snapshot *snapshot)
{
    struct lh_tally tally = {0};
    LH_TRY(check_snapshot(snapshot, &tally));
    Lh__Delta *delta = &encoder->delta;
    delta->time_unix_ms = snapshot->time_unix_ms;
    delta->age_ms = snapshot->age_ms;
    delta->sample_bytes = snapshot->sample_bytes;
    delta->cohort_seconds = snapshot->cohort_seconds;
    if (snapshot->resumed_age_ms)
        LH_PB_SET(delta, resumed_age_ms, snapshot->resumed_age_ms);
    if (snapshot->paused)
        LH_PB_SET(delta, paused, true);
    if (snapshot->attached)
        LH_PB_SET(delta, attached, true);
    if (snapshot->lost_samples)
        LH_PB_SET(delta, lost_samples, snapshot->lost_samples);
    if (snapshot->final)
        LH_PB_SET(delta, final, true);
    delta->live_bytes = encoder->live_bytes;
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++) {
        delta->live_bytes[kind] = (int64_t)tally.live_bytes[kind];
        if (delta->live_bytes[kind])
            delta->n_live_bytes = kind + 1;
    }
    return NULL;
}

static void lend_columns(struct encoder *encoder)
{
#define LEND(column)                                                                               \
    (encoder->delta.column = encoder->column.items,                                                \
     encoder->delta.n_##column = encoder->column.count)
    LEND(touched);
    LEND(added_stacks);
    LEND(added_classes);
    LEND(cell_counts);
    LEND(count_surprises);
    LEND(freed_changes);
    LEND(cells);
    LEND(sample_changes);
    LEND(byte_surprises);
#undef LEND
}

struct lh_error *lh_delta_encode(struct lh_arena *arena, const struct lh_snapshot *base,
                                 const struct lh_snapshot *snapshot, struct lh_bytes *body)
{
    LH_AUTO(encoder_deinit) struct encoder encoder = {.delta = LH__DELTA__INIT};
    LH_TRY(write_heading(&encoder, snapshot));
    if (base) {
        LH_TRY(lh_error_wrap(check_snapshot(base, &(struct lh_tally){0}), "in a delta's base"));
        LH_TRY(lh_snapshot_check_follows(base, snapshot));
        LH_PB_SET(&encoder.delta, since_base_ms, snapshot->age_ms - base->age_ms);
        LH_PB_SET(&encoder.delta, base_row_count, (uint32_t)base->row_count);
        encoder.fold_factor = lh_fold_factor(base->cohort_seconds, snapshot->cohort_seconds);
    }
    LH_TRY(write_rows(&encoder, base ? base : &(struct lh_snapshot){0}, snapshot));
    lend_columns(&encoder);
    return lh_pb_pack(arena, &encoder.delta.base, body);
}
