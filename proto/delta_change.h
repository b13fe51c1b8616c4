// How a delta changes one row. Private to the codec, and inline because a query on a large service
// makes millions of such changes.
#pragma once

#include "proto/delta_reader.h"
#include "proto/size_class.h"

/// A row that deltas change. Its cells lie elsewhere, each at its own number, and only those of
/// `cell_set` mean anything.
struct lh_delta_row {
    uint64_t stack;
    int64_t live_bytes, live_count, samples, freed_samples;
    uint64_t cell_set; // those that hold something; never LH_CELL_REST
    uint8_t kind, size_class, cell_count;
};

/// Makes `row` an added one as it is before its change: a key that holds nothing. Field by field,
/// as a copy of a struct just built would stall on its narrow stores.
static inline void lh_delta_begin_row(const Lh__Delta *delta, size_t index,
                                      struct lh_delta_row *row)
{
    row->stack = delta->added_stacks[index];
    row->live_bytes = row->live_count = row->samples = row->freed_samples = 0;
    row->cell_set = row->cell_count = 0;
    row->kind = (uint8_t)(delta->added_classes[index] / LH_CLASSES_PER_KIND);
    row->size_class = delta->added_classes[index] % LH_CLASSES_PER_KIND;
}

/// Its cohorts are written to `cohorts`.
static inline struct lh_row lh_delta_plain_row(const struct lh_delta_row *row,
                                               const struct lh_cohort *cells,
                                               struct lh_cohort cohorts[LH_MAX_COHORTS])
{
    struct lh_row plain = {.stack = row->stack,
                           .kind = row->kind,
                           .size_class = row->size_class,
                           .live_bytes = row->live_bytes,
                           .live_count = row->live_count,
                           .samples = row->samples,
                           .freed_samples = row->freed_samples,
                           .cohorts = cohorts};
    if (row->cell_set & 1U << LH_CELL_INHERITED)
        plain.inherited = cells[LH_CELL_INHERITED];
    cells += LH_CELL_FIRST_COHORT;
    for (uint64_t set = row->cell_set >> LH_CELL_FIRST_COHORT; set; set >>= 1, cells++)
        cohorts[plain.cohort_count++] = set & 1 ? *cells : (struct lh_cohort){0};
    return plain;
}

/// Gives the cell as it then is. Cells come and go at random, so it has no branch.
static inline struct lh_cohort lh_delta_add_to_cell(struct lh_delta_row *row,
                                                    struct lh_cohort *cells, uint32_t number,
                                                    struct lh_cohort change)
{
    int64_t was_held = (int64_t)(row->cell_set >> number & 1);
    struct lh_cohort cell = {lh_wrapping_add(change.bytes, cells[number].bytes & -was_held),
                             lh_wrapping_add(change.samples, cells[number].samples & -was_held)};
    int64_t is_held = (cell.bytes | cell.samples) != 0;
    row->cell_set ^= (uint64_t)(was_held ^ is_held) << number;
    row->cell_count += is_held - was_held;
    return cells[number] = cell;
}

/// Names the fault, if the row has one.
LH_MUST_USE struct lh_error *lh_delta_check_row(const Lh__Delta *delta,
                                                const struct lh_delta_row *row,
                                                const struct lh_cohort *cells);

/// Makes the next change to `row`, and checks it. `tally` is whole only after lh_delta_settle.
LH_MUST_USE __attribute__((always_inline)) static inline struct lh_error *
lh_delta_change_row(struct lh_delta_reader *reader, struct lh_delta_row *restrict row,
                    struct lh_cohort *restrict cells, struct lh_tally *tally)
{
    const Lh__Delta *delta = reader->delta;
    size_t change = reader->next_change++, at = reader->next_cell;
    size_t end = reader->next_cell += delta->cell_counts[change];
    struct lh_cohort live = {row->live_bytes, row->samples};
    int64_t figures = 0; // all that changed, ORed, to see at once that none is out of range
    for (; at < end; at++) {
        int64_t samples = delta->sample_changes[at];
        uint64_t expected =
            lh_delta_expected(live.bytes, live.samples, delta->sample_bytes, samples);
        int64_t bytes = lh_wrapping_add((int64_t)expected, delta->byte_surprises[at]);
        live.bytes = lh_wrapping_add(live.bytes, bytes);
        live.samples = lh_wrapping_add(live.samples, samples);
        if (LH_UNLIKELY(delta->cells[at] == LH_CELL_REST)) {
            tally->cell_bytes -= bytes; // settling takes all of a change to be in cells
            tally->cell_samples -= samples;
            continue;
        }
        struct lh_cohort cell =
            lh_delta_add_to_cell(row, cells, delta->cells[at], (struct lh_cohort){bytes, samples});
        figures |= cell.bytes | cell.samples;
    }
    int64_t sample_change = lh_wrapping_add(live.samples, -row->samples);
    uint64_t expected = lh_delta_expected(row->live_count, row->samples, 1, sample_change);
    int64_t count_change = lh_wrapping_add((int64_t)expected, delta->count_surprises[change]);
    int64_t freed_change = delta->freed_changes[change], bytes_before = row->live_bytes;
    row->live_bytes = live.bytes;
    row->samples = live.samples;
    row->live_count = lh_wrapping_add(row->live_count, count_change);
    row->freed_samples = lh_wrapping_add(row->freed_samples, freed_change);
    int64_t held = live.bytes | live.samples | row->live_count;
    if (LH_UNLIKELY(!held || (uint64_t)(figures | held | row->freed_samples) >= LH_MAX_QUANTITY ||
                    row->size_class >= LH_SIZE_CLASS_COUNT || !delta->cohort_seconds))
        LH_TRY(lh_delta_check_row(delta, row, cells));
    struct lh_delta_sums *sums = &reader->untallied;
    sums->live_bytes[row->kind] += live.bytes - bytes_before;
    sums->live_count += count_change;
    sums->samples += sample_change;
    sums->freed_samples += freed_change;
    if (LH_UNLIKELY((change + 1) % LH_DELTA_MOST_UNTALLIED == 0))
        lh_delta_settle(reader, tally);
    return NULL;
}
