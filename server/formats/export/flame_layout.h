// Where the boxes of a flame graph go. A box is a function under one chain of callers, and its
// width is its bytes or, in a diff, the sum of its stacks' changes either way.
#pragma once

#include "proto/weighing.h"

enum { FLAME_COLUMNS = 1180, FLAME_MOST_BOXES = 3000, FLAME_MOST_ROWS = 128 };

struct flame_box {
    const struct lh_frame *frame; // NULL in the top box, and in one that stands for several
    size_t narrow_count;          // the boxes that it stands for, each too narrow to draw
    uint32_t row;
    double left, width; // in columns
    struct lh_weighed_stack sum;
    int64_t width_bytes, sure_rise_bytes; // the second leaves out what is noise
    /// The rise that is not noise, as a share of all the changes in it: from -1 to 1.
    double lean;
    bool is_noise; // all of those changes are
};

struct flame_layout {
    LH_VECTOR(struct flame_box) boxes; // each before its callees; the first is of everything
    uint32_t rows;
    double least_width; // of a box that has a frame
    bool has_narrow_boxes, is_too_deep;
};

struct flame_bounds {
    size_t most_boxes;
    uint32_t most_rows;
    double finest_width; // in columns; with 0, every box is there if all fit
};

/// The frame of a stack in a row from 1 on; NULL if it ends above that.
const struct lh_frame *flame_frame_in_row(const struct lh_stack *stack, uint32_t row);

/// The least width grows until the boxes fit.
LH_MUST_USE struct lh_error *flame_lay_out_within(struct lh_arena *arena,
                                                  const struct lh_weighing *weighing,
                                                  struct flame_bounds bounds,
                                                  struct flame_layout *layout);

/// For a picture of FLAME_COLUMNS pixels.
LH_MUST_USE struct lh_error *flame_lay_out(struct lh_arena *arena,
                                           const struct lh_weighing *weighing,
                                           struct flame_layout *layout);
