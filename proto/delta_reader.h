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

/// An added row as it is before its change: a key that holds nothing.
struct lh_row lh_delta_added_row(const Lh__Delta *delta, size_t index);

/// How many cohorts the next change needs room for.
uint8_t lh_delta_next_cohort_count(const struct lh_delta_reader *reader);

/// Makes the next change to `row`, whose cohorts are `cohorts`, and checks the result.
LH_MUST_USE struct lh_error *lh_delta_change_row(struct lh_delta_reader *reader, struct lh_row *row,
                                                 struct lh_cohort *cohorts);

/// The body's live bytes must be those of `tally`, or more if it lacks some of the rows.
LH_MUST_USE struct lh_error *lh_delta_check_totals(const Lh__Delta *delta,
                                                   const struct lh_tally *tally, bool has_all_rows);
