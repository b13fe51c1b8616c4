// Protobuf's numbers, for the decoders that are too hot to leave to protobuf-c.
#pragma once

#include "base/reader.h"

enum {
    LH_VARINT_MORE = 0x80,
    LH_VARINT_DIGIT_BITS = 7,
    LH_VARINT_LONGEST_BITS = 9 * LH_VARINT_DIGIT_BITS
};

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
