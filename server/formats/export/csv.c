// CSV as RFC 4180 has it, with a row for each stack, and safe to open in a spreadsheet.
#include <inttypes.h>

#include "base/text.h"
#include "server/formats/export/csv_cell.h"
#include "server/formats/export/writer.h"

static void put_figures(struct lh_buffer *out, bool is_diff, int64_t before, int64_t after)
{
    if (is_diff)
        lh_buffer_printf(out, "%" PRId64 ",%" PRId64 ",", after - before, before);
    lh_buffer_printf(out, "%" PRId64, after);
}

static void put_weights(struct lh_buffer *out, const struct lh_weighing *weighing,
                        const struct lh_weighed_stack *row)
{
    put_figures(out, weighing->is_diff, row->before.bytes, row->after.bytes);
    lh_buffer_append_text(out, ",");
    if (!weighing->lacks_counts)
        put_figures(out, weighing->is_diff, row->before.count, row->after.count);
    else if (weighing->is_diff)
        lh_buffer_append_text(out, ",,");
    if (weighing->is_diff)
        lh_buffer_append_text(out, row->is_noise ? ",true" : ",false");
}

static bool put_frames(struct lh_buffer *out, struct lh_buffer *cell,
                       const struct lh_weighed_stack *row)
{
    const struct lh_stack *stack = row->stack;
    struct lh_frame blamed = stack->depth ? stack->frames[row->blame] : (struct lh_frame){0};
    append_frame_name(cell, &blamed);
    put_cell(out, cell);
    append_clean(cell, blamed.module ? blamed.module : "");
    put_cell(out, cell);
    append_clean(cell, blamed.file ? blamed.file : "");
    put_cell(out, cell);
    lh_buffer_append_text(out, ",");
    if (blamed.line)
        lh_buffer_printf(out, "%" PRIu32, blamed.line);
    for (uint32_t i = 0; i < stack->depth && cell->len <= MOST_CELL_BYTES; i++) {
        lh_buffer_append_text(cell, i ? " <- " : "");
        append_frame_name(cell, &stack->frames[i]);
    }
    return put_cell(out, cell);
}

struct lh_error *write_csv(struct writing *writing)
{
    const struct lh_weighing *weighing = writing->weighing;
    struct lh_buffer *out = &writing->out;
    lh_buffer_append_text(out, weighing->is_diff
                                   ? "delta_bytes,before_bytes,after_bytes,delta_count,"
                                     "before_count,after_count,within_noise"
                                   : "live_bytes,live_count");
    lh_buffer_append_text(out, ",function,module,file,line,stack\r\n");
    LH_AUTO(lh_buffer_deinit) struct lh_buffer cell = {0};
    size_t cut = 0;
    for (size_t i = 0; i < weighing->stacks.count; i++) {
        put_weights(out, weighing, &weighing->stacks.items[i]);
        cut += put_frames(out, &cell, &weighing->stacks.items[i]);
        lh_buffer_append_text(out, "\r\n");
    }
    return cut ? writing_note(writing, "Cut %zu stack%s to fit a spreadsheet's cell.", cut,
                              lh_plural(cut))
               : NULL;
}
