// Reads the numbers of unwind tables. A read past the end yields zero and marks the cursor failed.
#pragma once

#include <stdbool.h>

#include "base/bytes.h"

struct cursor {
    struct lh_bytes rest;
    bool failed;
};

static inline struct cursor cursor_take(struct cursor *in, uint64_t len)
{
    if (in->failed || len > in->rest.len) {
        *in = (struct cursor){.failed = true};
        return *in;
    }
    struct cursor part = {.rest = {in->rest.data, len}};
    in->rest = (struct lh_bytes){in->rest.data + len, in->rest.len - len};
    return part;
}

/// Little-endian, of up to 8 bytes.
static inline uint64_t cursor_fixed(struct cursor *in, size_t len)
{
    struct lh_bytes bytes = cursor_take(in, len).rest;
    uint64_t value = 0;
    if (bytes.len)
        memcpy(&value, bytes.data, len);
    return value;
}

static inline uint64_t cursor_leb128(struct cursor *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_fixed(in, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | -(UINT64_C(0x40) << shift) : value;
    }
    in->failed = true;
    return 0;
}

static inline uint64_t cursor_unsigned(struct cursor *in)
{
    return cursor_leb128(in, false);
}

static inline uint64_t cursor_signed(struct cursor *in)
{
    return cursor_leb128(in, true);
}
