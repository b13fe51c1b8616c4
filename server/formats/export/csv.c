// CSV as RFC 4180 has it, with a row for each stack, and safe to open in a spreadsheet.
#include <inttypes.h>

#include "base/text.h"
#include "server/formats/export/writer.h"

/// Excel spills a cell of over 32,767 characters into a new row, where it could begin a formula.
enum { MOST_CELL_BYTES = 30000 };

static bool begins_a_formula(const char *text)
{
    // The last four are the full-width forms, which East Asian spreadsheets also obey.
    static const char *const signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    text += strspn(text, " \"");
    for (size_t i = 0; i < LH_COUNT(signs); i++)
        if (lh_text_starts_with(text, signs[i]))
            return true;
    return false;
}

static bool looks_like_a_number(const char *text)
{
    return strpbrk(text, "0123456789") && !text[strspn(text, "0123456789.,:/+-eE%$() ")];
}

/// Takes the clean text that is in `cell`. Returns whether it had to be cut.
static bool put_cell(struct lh_buffer *out, struct lh_buffer *cell)
{
    const char *text = lh_buffer_text(cell);
    lh_buffer_append_text(out,
                          begins_a_formula(text) || looks_like_a_number(text) ? ",\"'" : ",\"");
    size_t end = out->len + MOST_CELL_BYTES;
    for (; *text && !out->failed && (out->len < end || (*text & 0xc0) == 0x80); text++) {
        lh_buffer_append(out, text, 1);
        if (*text == '"')
            lh_buffer_append_text(out, "\"");
        // Where ';' is the separator, a spreadsheet splits there whatever the quotes.
        else if (*text == ';' && begins_a_formula(text + 1))
            lh_buffer_append_text(out, "'");
    }
    bool was_cut = *text;
    lh_buffer_append_text(out, was_cut ? "...\"" : "\"");
    out->failed |= cell->failed;
    lh_buffer_truncate(cell, 0);
    return was_cut;
}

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
