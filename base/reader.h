// A cursor over bytes that came from outside. A read past the end yields zero and marks the reader
// failed, so a decoder checks once, before it uses anything.
#pragma once

#include <stdbool.h>

#include "base/bytes.h"
#include "base/error.h"

struct lh_reader {
    struct lh_bytes bytes;
    size_t offset;
    bool failed;
};

static inline struct lh_reader lh_reader_of(struct lh_bytes bytes)
{
    return (struct lh_reader){.bytes = bytes};
}

static inline size_t lh_reader_left(const struct lh_reader *in)
{
    return in->failed ? 0 : in->bytes.len - in->offset;
}

/// A view into the reader's bytes; empty after a failure.
struct lh_bytes lh_read_bytes(struct lh_reader *in, size_t len);
/// Copies a fixed-layout record, or zeroes it.
void lh_read_into(struct lh_reader *in, void *record, size_t len);
uint8_t lh_read_u8(struct lh_reader *in);
uint32_t lh_read_u32le(struct lh_reader *in);
uint64_t lh_read_u64le(struct lh_reader *in);

/// NULL, or the offset at which the bytes ran out.
LH_MUST_USE struct lh_error *lh_reader_error(const struct lh_reader *in);
