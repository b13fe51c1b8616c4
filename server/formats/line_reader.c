#include "server/formats/line_reader.h"

#include <errno.h>

#include "base/units.h"

enum { CHUNK_BYTES = 64 * LH_KIB };

void line_reader_deinit(struct line_reader *reader)
{
    lh_buffer_deinit(&reader->pending);
}

static struct lh_error *read_more(struct line_reader *reader)
{
    struct lh_buffer *pending = &reader->pending;
    if (reader->consumed)
        lh_buffer_consume(pending, reader->consumed);
    reader->consumed = 0;
    uint8_t *room = lh_buffer_extend(pending, CHUNK_BYTES);
    LH_TRY_ALLOC(room);
    size_t got = fread(room, 1, CHUNK_BYTES, reader->in);
    lh_buffer_truncate(pending, pending->len - CHUNK_BYTES + got);
    return ferror(reader->in) ? lh_error_errno(errno, "cannot read") : NULL;
}

/// With its newline, so that only the end of the file gives an empty one.
static struct lh_error *take_line(struct line_reader *reader, struct lh_bytes *line)
{
    for (size_t searched = 0;;) {
        const char *start = lh_buffer_text(&reader->pending) + reader->consumed;
        size_t left = reader->pending.len - reader->consumed;
        const char *newline = memchr(start + searched, '\n', left - searched);
        searched = newline ? (size_t)(newline - start) : left;
        if (searched > reader->max_line_bytes)
            return lh_error_new(LH_LIMIT, "longer than the limit of %s",
                                lh_format_size((int64_t)reader->max_line_bytes).text);
        if (newline || feof(reader->in)) {
            *line = (struct lh_bytes){(const uint8_t *)start, searched + (newline != NULL)};
            reader->consumed += line->len;
            return NULL;
        }
        LH_TRY(read_more(reader));
    }
}

static bool is_white(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct lh_error *line_reader_next(struct line_reader *reader, struct lh_bytes *line)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    do {
        reader->line_number++;
        LH_TRY(take_line(reader, line));
        if (!line->len)
            return NULL;
        if (lh_bytes_start_with(*line, "\xff\xfe") || lh_bytes_start_with(*line, "\xfe\xff"))
            return lh_error_new(LH_UNSUPPORTED, "the text is UTF-16; save it as UTF-8");
        // On any line, as files may have been joined with cat.
        size_t skipped = lh_bytes_start_with(*line, utf8_mark) ? strlen(utf8_mark) : 0;
        *line = (struct lh_bytes){line->data + skipped, line->len - skipped};
        while (line->len && is_white(line->data[line->len - 1]))
            line->len--;
    } while (!line->len);
    return NULL;
}
