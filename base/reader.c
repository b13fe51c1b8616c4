#include "base/reader.h"

struct lh_bytes lh_read_bytes(struct lh_reader *in, size_t len)
{
    if (len > lh_reader_left(in))
        in->failed = true;
    if (in->failed || !len)
        return (struct lh_bytes){0};
    in->offset += len;
    return (struct lh_bytes){in->bytes.data + in->offset - len, len};
}

void lh_read_into(struct lh_reader *in, void *record, size_t len)
{
    struct lh_bytes bytes = lh_read_bytes(in, len);
    if (bytes.len)
        memcpy(record, bytes.data, len);
    else
        memset(record, 0, len);
}

static uint64_t read_little_endian(struct lh_reader *in, size_t width)
{
    struct lh_bytes bytes = lh_read_bytes(in, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value |= (uint64_t)bytes.data[i] << (8 * i);
    return value;
}

uint8_t lh_read_u8(struct lh_reader *in)
{
    return (uint8_t)read_little_endian(in, 1);
}

uint32_t lh_read_u32le(struct lh_reader *in)
{
    return (uint32_t)read_little_endian(in, 4);
}

uint64_t lh_read_u64le(struct lh_reader *in)
{
    return read_little_endian(in, 8);
}

struct lh_error *lh_reader_error(const struct lh_reader *in)
{
    if (!in->failed)
        return NULL;
    return lh_error_new(LH_MALFORMED, "cut short at byte %zu of %zu", in->offset, in->bytes.len);
}
