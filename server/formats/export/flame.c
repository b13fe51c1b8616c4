// A flame graph as one SVG file, with callers on top. It has no script and refers to nothing, so
// it is safe to attach to a ticket or to serve.
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "proto/plain_name.h"
#include "server/formats/export/flame_layout.h"
#include "server/formats/export/writer.h"

enum { MARGIN = 10, WIDTH = FLAME_COLUMNS + 2 * MARGIN, KEY_TOP = 56, HEAD = 84, ROW = 19 };
enum { LABEL_PADDING = 3, LEAST_LABEL_CELLS = 4, TITLE_CELLS = 110, TOOLTIP_CELLS = 240 };

#define CELL_WIDTH 7.25 // of a 12-pixel monospaced character

struct colour {
    double red, green, blue;
};

static const struct colour grey = {226, 226, 230}, rise = {246, 118, 102}, fall = {104, 168, 238};

struct drawing {
    const struct lh_weighing *weighing;
    struct lh_buffer *out, name;
};

static void drawing_deinit(struct drawing *drawing)
{
    lh_buffer_deinit(&drawing->name);
}

static size_t character_length(const char *clean)
{
    unsigned char lead = (unsigned char)*clean;
    return lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/// Most characters of three bytes or more are East Asian, and twice as wide.
static size_t character_cells(const char *clean)
{
    return character_length(clean) > 2 ? 2 : 1;
}

static const char *escape_of(const char *clean)
{
    // These two are valid UTF-8, and yet not allowed in XML.
    if (lh_text_starts_with(clean, "\xef\xbf\xbe") || lh_text_starts_with(clean, "\xef\xbf\xbf"))
        return "?";
    return *clean == '<' ? "&lt;" : *clean == '>' ? "&gt;" : *clean == '&' ? "&amp;" : NULL;
}

/// Takes the clean text that is in `name`, and writes what fits of it as character data.
static void put_name(struct drawing *drawing, size_t most_cells)
{
    const char *text = lh_buffer_text(&drawing->name);
    size_t cells = 0;
    for (const char *at = text; *at; at += character_length(at))
        cells += character_cells(at);
    size_t room = cells > most_cells ? most_cells - 1 : cells;
    for (; *text && character_cells(text) <= room; text += character_length(text)) {
        room -= character_cells(text);
        const char *escape = escape_of(text);
        lh_buffer_append(drawing->out, escape ? escape : text,
                         escape ? strlen(escape) : character_length(text));
    }
    lh_buffer_append_text(drawing->out, *text ? "\u2026" : "");
    drawing->out->failed |= drawing->name.failed;
    lh_buffer_truncate(&drawing->name, 0);
}

static struct colour blend(struct colour from, struct colour to, double share)
{
    return (struct colour){from.red + (to.red - from.red) * share,
                           from.green + (to.green - from.green) * share,
                           from.blue + (to.blue - from.blue) * share};
}

/// The deepest shade is for what is all new or all gone, but a small rise must still show.
static struct colour colour_of_change(const struct flame_box *box)
{
    double larger = (double)LH_MAX(LH_MAX(box->sum.before.bytes, box->sum.after.bytes), 1);
    double share = fabs((double)lh_weighed_rise_bytes(&box->sum)) / larger;
    return blend(grey, box->lean > 0 ? rise : fall, fabs(box->lean) * (0.4 + 0.6 * sqrt(share)));
}

/// A function has one colour wherever it is, in any graph.
static struct colour colour_of_frame(const struct lh_frame *frame)
{
    static const struct colour amber = {253, 208, 110}, coral = {246, 140, 100},
                               cream = {255, 240, 215}, unnamed = {222, 208, 190};
    if (!frame || !frame->function)
        return frame ? unnamed : grey;
    uint64_t hash = lh_hash_text(0, frame->function);
    return blend(blend(amber, coral, (double)(hash & 255) / 255), cream,
                 (double)(hash >> 8 & 255) / 255 * 0.35);
}

static void put_rectangle(struct lh_buffer *out, double x, double y, double width,
                          struct colour fill)
{
    lh_buffer_printf(out,
                     "<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" rx=\"2\" "
                     "fill=\"#%02lx%02lx%02lx\"/>",
                     x, y, width, ROW - 1, lround(fill.red), lround(fill.green), lround(fill.blue));
}

static struct lh_label size_of(const struct drawing *drawing, const struct flame_box *box)
{
    return drawing->weighing->is_diff ? lh_format_size_change(lh_weighed_rise_bytes(&box->sum))
                                      : lh_format_size(box->sum.after.bytes);
}

static void put_figures(const struct drawing *drawing, const struct flame_box *box)
{
    const struct lh_weighed_stack *sum = &box->sum;
    struct lh_buffer *out = drawing->out;
    lh_buffer_append_text(out, size_of(drawing, box).text);
    if (drawing->weighing->is_diff) {
        lh_buffer_printf(out, ", from %s to %s%s", lh_format_size(sum->before.bytes).text,
                         lh_format_size(sum->after.bytes).text,
                         box->is_noise ? ", within noise" : "");
        return;
    }
    if (!drawing->weighing->lacks_counts)
        lh_buffer_printf(out, " in %s allocation%s", lh_format_count(sum->after.count).text,
                         lh_plural((uint64_t)sum->after.count));
    if (box->row)
        lh_buffer_printf(out, ", %.1f%%", 100 * box->width / FLAME_COLUMNS);
}

static void name_box(struct drawing *drawing, const struct flame_box *box, bool is_whole)
{
    if (box->narrow_count)
        lh_buffer_printf(&drawing->name, "%s narrower",
                         lh_format_count((int64_t)box->narrow_count).text);
    else if (!box->frame)
        lh_buffer_append_text(&drawing->name, "all");
    else if (box->frame->function && !is_whole)
        append_clean(&drawing->name, lh_plain_name_of(box->frame->function).text);
    else
        append_frame_name(&drawing->name, box->frame);
}

/// A name's end tells most, so its outer namespaces go first.
static void drop_scopes(struct lh_buffer *name, size_t cells)
{
    for (const char *scope;
         name->len > cells && (scope = strstr(lh_buffer_text(name), "::")) && scope[2];)
        lh_buffer_consume(name, (size_t)(scope - lh_buffer_text(name)) + strlen("::"));
}

static void put_label(struct drawing *drawing, const struct flame_box *box, double x, double y)
{
    double cells = floor((box->width - 2 * LABEL_PADDING) / CELL_WIDTH);
    if (cells < LEAST_LABEL_CELLS)
        return;
    name_box(drawing, box, false);
    bool is_whole = (double)drawing->name.len <= cells;
    drop_scopes(&drawing->name, (size_t)cells);
    // On paper and in a picture there are no tooltips.
    struct lh_label size = size_of(drawing, box);
    if (is_whole && (double)(drawing->name.len + strlen(" ()") + strlen(size.text)) <= cells)
        lh_buffer_printf(&drawing->name, " (%s)", size.text);
    lh_buffer_printf(drawing->out, "<text x=\"%.1f\" y=\"%.0f\">", x + LABEL_PADDING, y + ROW - 6);
    put_name(drawing, (size_t)cells);
    lh_buffer_append_text(drawing->out, "</text>");
}

static void put_box(struct drawing *drawing, const struct flame_box *box)
{
    struct lh_buffer *out = drawing->out;
    lh_buffer_append_text(out, "<g><title>");
    name_box(drawing, box, true);
    if (box->frame && box->frame->function && (box->frame->file || box->frame->module)) {
        lh_buffer_append_text(&drawing->name, " in ");
        append_clean(&drawing->name, box->frame->file ? box->frame->file : box->frame->module);
    }
    put_name(drawing, TOOLTIP_CELLS);
    lh_buffer_append_text(out, "\n");
    put_figures(drawing, box);
    lh_buffer_append_text(out, "</title>");
    double x = MARGIN + box->left, y = HEAD + box->row * ROW, gap = fmin(box->width / 4, 1);
    put_rectangle(out, x, y, box->width - gap,
                  drawing->weighing->is_diff ? colour_of_change(box) : colour_of_frame(box->frame));
    put_label(drawing, box, x, y);
    lh_buffer_append_text(out, "</g>\n");
}

static void put_head(struct drawing *drawing, const struct flame_layout *layout, const char *title,
                     const char *circumstances)
{
    struct lh_buffer *out = drawing->out;
    unsigned height = HEAD + layout->rows * ROW + MARGIN;
    lh_buffer_printf(out,
                     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                     "viewBox=\"0 0 %d %u\" "
                     "font-family=\"Menlo,Consolas,'DejaVu Sans Mono',monospace\" font-size=\"12\" "
                     "fill=\"#1f2328\">\n"
                     "<style>g:hover rect{stroke:#1f2328}text{cursor:default}</style>\n"
                     "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                     "<text x=\"%d\" y=\"28\" font-size=\"17\" font-weight=\"bold\">",
                     WIDTH, height, WIDTH, height, MARGIN);
    append_clean(&drawing->name, title);
    put_name(drawing, TITLE_CELLS);
    lh_buffer_printf(out, "</text>\n<text x=\"%d\" y=\"49\" fill=\"#59636e\">", MARGIN);
    put_figures(drawing, &layout->boxes.items[0]);
    lh_buffer_printf(out, "; %s</text>\n", circumstances);
}

static void put_key(const struct drawing *drawing, const struct flame_layout *layout)
{
    struct lh_buffer *out = drawing->out;
    bool is_diff = drawing->weighing->is_diff;
    unsigned y = KEY_TOP;
    lh_buffer_printf(out,
                     "<text x=\"%d\" y=\"%u\" fill=\"#59636e\">Callers are above. Width is %s.",
                     MARGIN, y + ROW - 6, is_diff ? "change, either way" : "bytes");
    if (layout->has_narrow_boxes)
        lh_buffer_printf(out, " Under %.2g%% is not drawn.",
                         100 * layout->least_width / FLAME_COLUMNS);
    if (layout->is_too_deep)
        lh_buffer_printf(out, " Cut at %d rows.", FLAME_MOST_ROWS);
    lh_buffer_append_text(out, "</text>\n");
    const struct {
        int from_right;
        const char *meaning;
        struct colour colour;
    } keys[] = {{320, "grew", rise}, {245, "shrank", fall}, {155, "noise, or even", grey}};
    for (size_t i = 0; is_diff && i < LH_COUNT(keys); i++) {
        put_rectangle(out, WIDTH - keys[i].from_right, y, ROW - 1, keys[i].colour);
        lh_buffer_printf(out, "<text x=\"%d\" y=\"%u\" fill=\"#59636e\">%s</text>\n",
                         WIDTH - keys[i].from_right + ROW + 4, y + ROW - 6, keys[i].meaning);
    }
}

struct lh_error *write_flame_graph(struct writing *writing)
{
    const char *title = writing_title(writing), *circumstances = writing_circumstances(writing);
    LH_TRY_ALLOC(title && circumstances);
    struct flame_layout layout;
    LH_TRY(flame_lay_out(&writing->scratch, writing->weighing, &layout));
    LH_AUTO(drawing_deinit)
    struct drawing drawing = {.weighing = writing->weighing, .out = &writing->out};
    put_head(&drawing, &layout, title, circumstances);
    put_key(&drawing, &layout);
    for (size_t i = 0; i < layout.boxes.count; i++)
        put_box(&drawing, &layout.boxes.items[i]);
    lh_buffer_append_text(&writing->out, "</svg>\n");
    if (layout.has_narrow_boxes)
        LH_TRY(writing_note(writing, "Boxes under %.2g%% of the width are merged or left out.",
                            100 * layout.least_width / FLAME_COLUMNS));
    if (layout.is_too_deep)
        LH_TRY(writing_note(writing, "The graph is cut at %d rows.", FLAME_MOST_ROWS));
    return NULL;
}
