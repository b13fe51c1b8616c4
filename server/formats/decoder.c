#include "server/formats/decoder.h"

#include <errno.h>

enum { SAMPLE_BYTES = 4096, LONGEST_CHARACTER_BYTES = 16 };

struct lh_error *decoder_open(struct decoder *decoder, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return lh_error_new(LH_USAGE,
                            "'%s' is not an encoding, such as CP1252, CP932 or UTF-16LE; "
                            "'iconv -l' lists them",
                            encoding);
    decoder_close(decoder);
    decoder->converter = converter;
    return NULL;
}

void decoder_close(struct decoder *decoder)
{
    if (decoder->converter)
        iconv_close(decoder->converter);
    decoder->converter = NULL;
}

enum decoded decoder_convert(struct decoder *decoder, struct lh_bytes *text, struct lh_buffer *out)
{
    int problem = E2BIG;
    while (text->len && problem == E2BIG) {
        size_t room = 2 * text->len + LONGEST_CHARACTER_BYTES;
        char *from = (char *)text->data, *to = (char *)lh_buffer_extend(out, room);
        if (!to)
            return DECODED_TO_A_FAULT;
        problem = iconv(decoder->converter, &from, &text->len, &to, &room) == SIZE_MAX ? errno : 0;
        text->data = (const uint8_t *)from;
        lh_buffer_truncate(out, out->len - room);
    }
    if (!text->len)
        return DECODED_ALL;
    return problem == EINVAL ? DECODED_TO_PART_OF_A_CHARACTER : DECODED_TO_A_FAULT;
}

bool decoder_is_wide(struct decoder *decoder)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    struct lh_bytes letter = lh_bytes_of_text("A");
    return decoder_convert(decoder, &letter, &out) == DECODED_TO_PART_OF_A_CHARACTER;
}

bool bytes_are_ascii(struct lh_bytes text)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < text.len; i++)
        bits |= text.data[i];
    return bits < 0x80;
}

static bool is_ascii_text(uint8_t high, uint8_t low)
{
    return !high && ((low >= ' ' && low <= '~') || low == '\t' || low == '\r' || low == '\n');
}

/// Every format is mostly ASCII, and of other files few have zeros at every second place only.
static const char *infer_utf16(struct lh_bytes start)
{
    size_t units = LH_MIN(start.len, SAMPLE_BYTES) / 2, little = 0, big = 0;
    for (const uint8_t *unit = start.data; unit < start.data + 2 * units; unit += 2) {
        if (!unit[0] && !unit[1])
            return NULL;
        little += is_ascii_text(unit[1], unit[0]);
        big += is_ascii_text(unit[0], unit[1]);
    }
    if (4 * LH_MAX(little, big) <= units)
        return NULL;
    return little > big ? "UTF-16LE" : "UTF-16BE";
}

const char *encoding_shown_by(struct lh_bytes start)
{
    if (lh_bytes_start_with(start, "\xef\xbb\xbf"))
        return "UTF-8";
    if (lh_bytes_start_with(start, "\xfe\xff"))
        return "UTF-16BE";
    if (lh_bytes_start_with(start, "\xff\xfe"))
        return start.len >= 4 && !start.data[2] && !start.data[3] ? "UTF-32LE" : "UTF-16LE";
    return start.len ? infer_utf16(start) : NULL;
}
