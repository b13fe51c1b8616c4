// A cursor over the columns of a body from outside. Private to the codec.
#pragma once

#include "proto/delta_rules.h"

struct lh_delta_reader {
    struct lh_arena arena;
    Lh__Delta *delta;
    struct lh_snapshot heading; // with the number of rows, but not the rows
    size_t changed_count;       // of the base's rows that stay
    size_t next_change, next_cell;
};

/// Checks the heading, and that the columns fit each other and the base's row count.
/// `reader` must be zeroed.
LH_MUST_USE struct lh_error *lh_delta_reader_init(struct lh_delta_reader *reader,
                                                  struct lh_bytes body);
void lh_delta_reader_deinit(struct lh_delta_reader *reader);

/// A row that deltas change. Its cells lie elsewhere: those that hold something, in order.
struct lh_delta_row {
    uint64_t stack;
    int64_t live_bytes, live_count, samples, freed_samples;
    uint64_t cell_set; // never with LH_CELL_REST
    uint8_t kind, size_class, cell_count;
};

/// An added row as it is before its change: a key that holds nothing.
static inline struct lh_delta_row lh_delta_added_row(const Lh__Delta *delta, size_t index)
{
    return (struct lh_delta_row){.stack = delta->added_stacks[index],
                                 .kind =
                                     (uint8_t)(delta->added_classes[index] / LH_CLASSES_PER_KIND),
                                 .size_class = delta->added_classes[index] % LH_CLASSES_PER_KIND};
}

/// How many cells `row` needs room for, if the next change is made to it.
static inline uint32_t lh_delta_room_for_change(const struct lh_delta_reader *reader,
                                                const struct lh_delta_row *row)
{
    uint32_t most = row->cell_count + reader->delta->cell_counts[reader->next_change];
    return LH_MIN(most, (uint32_t)LH_CELL_COUNT);
}

/// Makes the next change to `row` and to `tally`, and checks the row.
LH_MUST_USE struct lh_error *lh_delta_change_row(struct lh_delta_reader *reader,
                                                 struct lh_delta_row *row, struct lh_cohort *cells,
                                                 struct lh_tally *tally);

/// Takes the row out of `tally`.
void lh_delta_remove_row(const struct lh_delta_row *row, const struct lh_cohort *cells,
                         struct lh_tally *tally);

/// Its cohorts are written to `cohorts`.
struct lh_row lh_delta_plain_row(const struct lh_delta_row *row, const struct lh_cohort *cells,
                                 struct lh_cohort cohorts[LH_MAX_COHORTS]);

/// The body's live bytes must be those of `tally`, or more if it lacks some of the rows.
LH_MUST_USE struct lh_error *lh_delta_check_totals(const Lh__Delta *delta,
                                                   const struct lh_tally *tally, bool has_all_rows);
