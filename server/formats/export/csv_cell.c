#include "server/formats/export/csv_cell.h"

#include "base/text.h"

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

bool put_cell(struct lh_buffer *out, struct lh_buffer *cell)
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
