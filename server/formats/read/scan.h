// Takes the parts of a line off its front. A call that gives false has taken nothing but blanks.
// Inline, as a log may have a hundred million such parts.
#pragma once

#include "base/bytes.h"

static inline struct lh_bytes scan_take(struct lh_bytes *line, size_t len)
{
    struct lh_bytes taken = {line->data, len};
    *line = (struct lh_bytes){line->data + len, line->len - len};
    return taken;
}

static inline void scan_blanks(struct lh_bytes *line)
{
    while (line->len && (*line->data == ' ' || *line->data == '\t'))
        scan_take(line, 1);
}

/// Blanks, and then `text`.
static inline bool scan_text(struct lh_bytes *line, const char *text)
{
    scan_blanks(line);
    if (!lh_bytes_start_with(*line, text))
        return false;
    scan_take(line, strlen(text));
    return true;
}

/// All up to the end of the first `text`.
static inline bool scan_past(struct lh_bytes *line, const char *text)
{
    const uint8_t *found = line->len ? memmem(line->data, line->len, text, strlen(text)) : NULL;
    if (found)
        scan_take(line, (size_t)(found - line->data) + strlen(text));
    return found != NULL;
}

static inline bool scan_has(struct lh_bytes line, const char *text)
{
    return scan_past(&line, text);
}

/// Blanks, and then all up to the next.
static inline struct lh_bytes scan_word(struct lh_bytes *line)
{
    scan_blanks(line);
    size_t len = 0;
    while (len < line->len && line->data[len] != ' ' && line->data[len] != '\t')
        len++;
    return scan_take(line, len);
}

/// Blanks, and then digits in a radix of 10 or 16: at most 16, so that the number fits.
static inline bool scan_number(struct lh_bytes *line, unsigned radix, uint64_t *number)
{
    enum { MOST_DIGITS = 16 };
    // One more than each digit's value. Branches on random hex digits would be mispredicted.
    static const uint8_t values[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
    };
    scan_blanks(line);
    uint64_t value = 0;
    size_t len = 0;
    for (; len < line->len && values[line->data[len]] - 1U < radix; len++)
        value = value * radix + values[line->data[len]] - 1;
    *number = value;
    if (!len || len > MOST_DIGITS)
        return false;
    scan_take(line, len);
    return true;
}

/// With or without "0x".
static inline bool scan_hex(struct lh_bytes *line, uint64_t *number)
{
    struct lh_bytes rest = *line;
    scan_text(&rest, "0x");
    if (!scan_number(&rest, 16, number))
        return false;
    *line = rest;
    return true;
}
