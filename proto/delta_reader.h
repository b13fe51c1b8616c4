// A cursor over the columns of a body from outside. Private to the codec.
#pragma once

#include "proto/delta_rules.h"

enum { LH_DELTA_MOST_UNTALLIED = INT64_MAX / LH_MAX_QUANTITY / 2 + 1 };

struct lh_delta_reader {
    struct lh_arena arena;
    Lh__Delta *delta;
    struct lh_snapshot heading; // with the number of rows, but not the rows
    size_t changed_count;       // of the base's rows that stay
    size_t next_change, next_cell;
    /// Of the latest changes. Narrow sums are quicker than a tally's, and hold so many for sure.
    struct lh_delta_sums {
        int64_t live_bytes[LH_KIND_COUNT], live_count, samples, freed_samples;
    } untallied;
};

/// Checks the heading, and that the columns fit each other and the base's row count.
/// `reader` must be zeroed.
LH_MUST_USE struct lh_error *lh_delta_reader_init(struct lh_delta_reader *reader,
                                                  struct lh_bytes body);
void lh_delta_reader_deinit(struct lh_delta_reader *reader);

/// Brings `tally` up to date with the changes made so far.
void lh_delta_settle(struct lh_delta_reader *reader, struct lh_tally *tally);

/// Settles. The body's live bytes must be those of `tally`, or more if it lacks some of the rows.
LH_MUST_USE struct lh_error *lh_delta_check_totals(struct lh_delta_reader *reader,
                                                   struct lh_tally *tally, bool has_all_rows);
