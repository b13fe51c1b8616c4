#include "agent/collect/dotnet/nettrace.h"
#include "base/text.h"

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 0x3ff };

static uint32_t unit_at(struct lh_bytes units, size_t i)
{
    return units.data[2 * i] | (uint32_t)units.data[2 * i + 1] << 8;
}

static bool is_half(uint32_t unit, uint32_t half)
{
    return (unit & ~(uint32_t)SURROGATE_BITS) == half;
}

static size_t encode(uint32_t point, uint8_t bytes[4])
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t len = 1 + (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = len - 1; i; i--, point >>= 6)
        bytes[i] = 0x80 | (point & 0x3f);
    bytes[0] = (uint8_t)(leads[len] | point);
    return len;
}

char *nettrace_read_text(struct lh_reader *in, struct lh_arena *arena, size_t most_bytes)
{
    struct lh_reader ahead = *in;
    struct lh_bytes units = lh_read_bytes(&ahead, lh_reader_left(in));
    size_t count = 0;
    while (count < units.len / 2 && unit_at(units, count))
        count++;
    lh_read_bytes(in, 2 * (count + 1));
    if (in->failed || !arena)
        return NULL;
    char *text = LH_NEW(arena, char, LH_MIN(3 * count, most_bytes) + 1);
    for (size_t i = 0, len = 0; text && i < count; i++) {
        uint32_t point = unit_at(units, i), next = unit_at(units, i + 1);
        if (is_half(point, HIGH_SURROGATE) && is_half(next, LOW_SURROGATE)) {
            point = 0x10000 + ((point & SURROGATE_BITS) << 10 | (next & SURROGATE_BITS));
            i++;
        } else if (is_half(point, HIGH_SURROGATE) || is_half(point, LOW_SURROGATE)) {
            point = '?';
        }
        uint8_t bytes[4];
        size_t width = encode(point, bytes);
        if (len + width > most_bytes)
            break;
        memcpy(text + len, bytes, width);
        len += width;
    }
    lh_text_clean(text);
    return text;
}
