// Protobuf's numbers, for the codecs that are too hot to leave to protobuf-c.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

enum {
    LH_VARINT_MORE = 0x80,
    LH_VARINT_DIGIT_BITS = 7,
    LH_VARINT_LONGEST_BITS = 9 * LH_VARINT_DIGIT_BITS,
    LH_VARINT_MOST_BYTES = 10,
};

/// Gives the end of what it wrote.
static inline uint8_t *lh_pb_put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= LH_VARINT_MORE; value >>= LH_VARINT_DIGIT_BITS)
        *at++ = (uint8_t)(value | LH_VARINT_MORE);
    *at = (uint8_t)value;
    return at + 1;
}

static inline void lh_pb_append_varint(struct lh_buffer *out, uint64_t value)
{
    uint8_t bytes[LH_VARINT_MOST_BYTES];
    lh_buffer_append(out, bytes, (size_t)(lh_pb_put_varint(bytes, value) - bytes));
}

/// One of ten bytes, or with a needless last one, fails the reader.
static inline uint64_t lh_pb_read_varint(struct lh_reader *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < LH_VARINT_LONGEST_BITS && lh_reader_left(in);
         shift += LH_VARINT_DIGIT_BITS) {
        uint8_t byte = in->bytes.data[in->offset++];
        value |= (uint64_t)(byte % LH_VARINT_MORE) << shift;
        if (byte < LH_VARINT_MORE) {
            in->failed = shift && !byte;
            return value;
        }
    }
    in->failed = true;
    return 0;
}
