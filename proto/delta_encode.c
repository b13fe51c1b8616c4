// Writes a snapshot as the columns of delta.proto.
#include <stdlib.h>

#include "proto/delta.h"
#include "proto/delta_rules.h"
#include "proto/pb.h"

struct lh_delta_writer {
    Lh__Delta delta; // without its columns, until they are whole
    int64_t fold_factor;
    size_t next_untouched; // the base's first row after the last one touched
    // All on the heap, which takes back what they outgrow.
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

void lh_delta_writer_destroy(struct lh_delta_writer *writer)
{
    if (!writer)
        return;
    free(writer->added_stacks.items);
    free(writer->touched.items);
    free(writer->added_classes.items);
    free(writer->cell_counts.items);
    free(writer->cells.items);
    free(writer->count_surprises.items);
    free(writer->freed_changes.items);
    free(writer->sample_changes.items);
    free(writer->byte_surprises.items);
    free(writer);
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

static struct lh_error *write_cell(struct lh_delta_writer *writer, uint32_t cell,
                                   struct lh_cohort change, struct lh_cohort total)
{
    uint64_t expected =
        lh_delta_expected(total.bytes, total.samples, writer->delta.sample_bytes, change.samples);
    LH_TRY_ALLOC(LH_PUSH(NULL, &writer->cells, cell));
    LH_TRY_ALLOC(LH_PUSH(NULL, &writer->sample_changes, change.samples));
    LH_TRY_ALLOC(LH_PUSH(NULL, &writer->byte_surprises, surprise(change.bytes, expected)));
    return NULL;
}

static struct lh_error *write_change(struct lh_delta_writer *writer, const struct row_cells *from,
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
        LH_TRY(write_cell(writer, cell, change, total));
        total.bytes += change.bytes;
        total.samples += change.samples;
        cell_count++;
    }
    int64_t count_surprise = surprise(after->live_count - before->live_count,
                                      lh_delta_expected(before->live_count, before->samples, 1,
                                                        after->samples - before->samples));
    LH_TRY_ALLOC(LH_PUSH(NULL, &writer->cell_counts, cell_count));
    LH_TRY_ALLOC(LH_PUSH(NULL, &writer->count_surprises, count_surprise));
    LH_TRY_ALLOC(
        LH_PUSH(NULL, &writer->freed_changes, after->freed_samples - before->freed_samples));
    return NULL;
}

static struct lh_error *write_touched(struct lh_delta_writer *writer, size_t index, bool goes)
{
    uint32_t touched = (uint32_t)(2 * (index - writer->next_untouched) + goes);
    writer->next_untouched = index + 1;
    LH_TRY_ALLOC(LH_PUSH(NULL, &writer->touched, touched));
    return NULL;
}

static struct lh_error *write_kept(struct lh_delta_writer *writer, size_t index,
                                   const struct lh_row *before, const struct lh_row *after)
{
    if (writer->fold_factor == 1 && is_unchanged(before, after)) // most are, and need no splitting
        return NULL;
    struct row_cells from, to;
    split_into_cells(before, writer->fold_factor, &from);
    split_into_cells(after, 1, &to);
    if (are_same(&from, &to))
        return NULL;
    LH_TRY(write_touched(writer, index, false));
    return write_change(writer, &from, &to);
}

static struct lh_error *write_added(struct lh_delta_writer *writer, const struct lh_row *row)
{
    LH_TRY_ALLOC(LH_PUSH(NULL, &writer->added_stacks, row->stack));
    LH_TRY_ALLOC(
        LH_PUSH(NULL, &writer->added_classes, LH_CLASSES_PER_KIND * row->kind + row->size_class));
    static const struct lh_row no_row;
    static const struct row_cells nothing = {.row = &no_row};
    struct row_cells to;
    split_into_cells(row, 1, &to);
    return write_change(writer, &nothing, &to);
}

struct lh_error *lh_delta_write_gone(struct lh_delta_writer *writer, size_t index)
{
    return write_touched(writer, index, true);
}

struct lh_error *lh_delta_write_kept(struct lh_delta_writer *writer, size_t index,
                                     const struct lh_row *before, const struct lh_row *after)
{
    LH_TRY(lh_row_check(after, writer->delta.cohort_seconds));
    return write_kept(writer, index, before, after);
}

struct lh_error *lh_delta_write_added(struct lh_delta_writer *writer, const struct lh_row *row)
{
    LH_TRY(lh_row_check(row, writer->delta.cohort_seconds));
    return write_added(writer, row);
}

static struct lh_error *write_rows(struct lh_delta_writer *writer, const struct lh_snapshot *base,
                                   const struct lh_snapshot *snapshot)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(const struct lh_row *) added = {0};
    for (size_t from = 0, to = 0; from < base->row_count || to < snapshot->row_count;) {
        int order = from == base->row_count ? 1 : -1;
        if (from < base->row_count && to < snapshot->row_count)
            order = lh_row_compare(&base->rows[from], &snapshot->rows[to]);
        if (order < 0)
            LH_TRY(lh_delta_write_gone(writer, from));
        else if (order > 0)
            LH_TRY_ALLOC(LH_PUSH(&arena, &added, &snapshot->rows[to]));
        else
            LH_TRY(write_kept(writer, from, &base->rows[from], &snapshot->rows[to]));
        from += order <= 0;
        to += order >= 0;
    }
    for (size_t i = 0; i < added.count; i++)
        LH_TRY(write_added(writer, added.items[i]));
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

static void write_heading(Lh__Delta *delta, const struct lh_snapshot *snapshot)
{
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
}

struct lh_error *lh_delta_writer_create(const struct lh_snapshot *base,
                                        const struct lh_snapshot *snapshot,
                                        struct lh_delta_writer **writer)
{
    *writer = NULL;
    LH_TRY(lh_snapshot_check_heading(snapshot));
    if (base)
        LH_TRY(lh_snapshot_check_follows(base, snapshot));
    struct lh_delta_writer *made = malloc(sizeof *made);
    LH_TRY_ALLOC(*writer = made);
    *made = (struct lh_delta_writer){.delta = LH__DELTA__INIT};
    write_heading(&made->delta, snapshot);
    if (base) {
        LH_PB_SET(&made->delta, since_base_ms, snapshot->age_ms - base->age_ms);
        LH_PB_SET(&made->delta, base_row_count, (uint32_t)base->row_count);
        made->fold_factor = lh_fold_factor(base->cohort_seconds, snapshot->cohort_seconds);
    }
    return NULL;
}

static void lend_columns(struct lh_delta_writer *writer)
{
#define LEND(column)                                                                               \
    (writer->delta.column = writer->column.items, writer->delta.n_##column = writer->column.count)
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

struct lh_error *lh_delta_writer_finish(struct lh_delta_writer *writer,
                                        const int64_t live_bytes[LH_KIND_COUNT],
                                        struct lh_arena *arena, struct lh_bytes *body)
{
    writer->delta.live_bytes = (int64_t *)live_bytes;
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        if (live_bytes[kind])
            writer->delta.n_live_bytes = kind + 1;
    lend_columns(writer);
    return lh_pb_pack(arena, &writer->delta.base, body);
}

struct lh_error *lh_delta_encode(struct lh_arena *arena, const struct lh_snapshot *base,
                                 const struct lh_snapshot *snapshot, struct lh_bytes *body)
{
    struct lh_tally tally = {0};
    LH_TRY(check_snapshot(snapshot, &tally));
    if (base)
        LH_TRY(lh_error_wrap(check_snapshot(base, &(struct lh_tally){0}), "in a delta's base"));
    int64_t live_bytes[LH_KIND_COUNT];
    for (size_t kind = 0; kind < LH_KIND_COUNT; kind++)
        live_bytes[kind] = (int64_t)tally.live_bytes[kind];
    struct lh_delta_writer *writer;
    LH_TRY(lh_delta_writer_create(base, snapshot, &writer));
    struct lh_error *err = write_rows(writer, base ? base : &(struct lh_snapshot){0}, snapshot);
    if (!err)
        err = lh_delta_writer_finish(writer, live_bytes, arena, body);
    lh_delta_writer_destroy(writer);
    return err;
}
