// No tree is built. The stacks under a box are sorted by their next frame, and only the runs that
// are wide enough are followed, so the cost is that of what is drawn.
#include "server/formats/export/flame_layout.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

#define FINEST_WIDTH 1.0
#define COARSENING 1.5

struct strand {
    const struct lh_weighed_stack *weighed;
    const struct lh_frame *frame; // in the row being laid out; NULL if it has ended
};

struct laying {
    struct flame_layout *layout;
    struct flame_bounds bounds;
    double columns_per_byte;
    bool is_full;
};

/// A stack whose outer frames are missing hangs from a box that says so, as it has no true root.
const struct lh_frame *flame_frame_in_row(const struct lh_stack *stack, uint32_t row)
{
    static const struct lh_frame missing = {.function = "[outer frames missing]"}, unknown;
    if (row == 1 && !stack->depth)
        return &unknown;
    if (stack->truncated && !--row)
        return &missing;
    return row <= stack->depth ? &stack->frames[stack->depth - row] : NULL;
}

/// By name, so that two graphs can be compared; those that have ended come last.
static int by_frame(const void *left, const void *right)
{
    const struct lh_frame *a = ((const struct strand *)left)->frame;
    const struct lh_frame *b = ((const struct strand *)right)->frame;
    if (!a || !b)
        return !a - !b;
    if (a->function || b->function)
        return lh_text_compare(a->function, b->function);
    int order = lh_text_compare(a->module, b->module);
    return order ? order : LH_COMPARE(a->offset, b->offset);
}

static double change_of(const struct lh_weighed_stack *weighed)
{
    return fabs((double)lh_weighed_rise_bytes(weighed));
}

static void add_strands(const struct laying *laying, const struct strand *strands, size_t count,
                        struct flame_box *box)
{
    for (size_t i = 0; i < count; i++) {
        const struct lh_weighed_stack *weighed = strands[i].weighed;
        double width = change_of(weighed) * laying->columns_per_byte;
        lh_weighed_add(&box->sum, weighed);
        box->width += width;
        box->width_bytes += llabs(lh_weighed_rise_bytes(weighed));
        if (!weighed->is_noise && width > 0) {
            box->sure_rise_bytes += lh_weighed_rise_bytes(weighed);
            box->lean += copysign(width, (double)lh_weighed_rise_bytes(weighed));
            box->is_noise = false;
        }
    }
}

static void place(struct laying *laying, struct flame_box box)
{
    struct flame_layout *layout = laying->layout;
    laying->is_full |= layout->boxes.count == laying->bounds.most_boxes;
    if (laying->is_full)
        return;
    box.lean = box.width > 0 ? box.lean / box.width : 0;
    layout->boxes.items[layout->boxes.count++] = box;
    layout->rows = LH_MAX(layout->rows, box.row + 1);
}

static void lay_row(struct laying *laying, struct strand *strands, size_t count, uint32_t row,
                    double left)
{
    struct flame_layout *layout = laying->layout;
    for (size_t i = 0; i < count; i++)
        strands[i].frame = flame_frame_in_row(strands[i].weighed->stack, row);
    lh_sort(strands, count, sizeof *strands, by_frame);
    if (row == laying->bounds.most_rows) {
        layout->is_too_deep |= strands[0].frame != NULL;
        return;
    }
    struct flame_box rest = {.row = row, .is_noise = true};
    for (size_t from = 0, to = 0; from < count && strands[from].frame && !laying->is_full;
         from = to) {
        while (to < count && !by_frame(&strands[from], &strands[to]))
            to++;
        struct flame_box box = {
            .frame = strands[from].frame, .row = row, .left = left, .is_noise = true};
        add_strands(laying, strands + from, to - from, &box);
        if (box.width > 0 && box.width >= layout->least_width) {
            place(laying, box);
            lay_row(laying, strands + from, to - from, row + 1, left);
            left += box.width;
        } else if (box.width > 0) {
            add_strands(laying, strands + from, to - from, &rest);
            rest.narrow_count++;
        }
    }
    rest.left = left;
    layout->has_narrow_boxes |= rest.narrow_count > 0;
    if (rest.narrow_count && rest.width >= layout->least_width)
        place(laying, rest);
}

struct lh_error *flame_lay_out_within(struct lh_arena *arena, const struct lh_weighing *weighing,
                                      struct flame_bounds bounds, struct flame_layout *layout)
{
    *layout = (struct flame_layout){.least_width = bounds.finest_width};
    size_t count = weighing->stacks.count;
    struct strand *strands = LH_NEW(arena, struct strand, count);
    LH_TRY_ALLOC(strands && LH_RESERVE(arena, &layout->boxes, bounds.most_boxes));
    double all_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        strands[i].weighed = &weighing->stacks.items[i];
        all_bytes += change_of(strands[i].weighed);
    }
    // It ends, since each row has room for only so many boxes of the least width.
    for (;;) {
        struct laying laying = {.layout = layout,
                                .bounds = bounds,
                                .columns_per_byte = FLAME_COLUMNS / fmax(all_bytes, 1)};
        struct flame_box top = {.is_noise = all_bytes > 0};
        add_strands(&laying, strands, count, &top);
        top.width = FLAME_COLUMNS;
        place(&laying, top);
        lay_row(&laying, strands, count, 1, 0);
        if (!laying.is_full)
            return NULL;
        double wider =
            fmax(layout->least_width * COARSENING, FLAME_COLUMNS / (double)bounds.most_boxes);
        *layout = (struct flame_layout){.boxes = layout->boxes, .least_width = wider};
        layout->boxes.count = 0;
    }
}

struct lh_error *flame_lay_out(struct lh_arena *arena, const struct lh_weighing *weighing,
                               struct flame_layout *layout)
{
    struct flame_bounds bounds = {FLAME_MOST_BOXES, FLAME_MOST_ROWS, FINEST_WIDTH};
    return flame_lay_out_within(arena, weighing, bounds, layout);
}
