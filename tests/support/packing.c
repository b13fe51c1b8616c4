#include "tests/support/packing.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "tests/support/check.h"

struct lh_bytes pack_gzip(struct lh_bytes plain)
{
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.len};
    assert_int_equal(deflateInit2(&stream, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY),
                     Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, plain.len);
    uint8_t *packed = stream.next_out = LH_NEW(test_arena(), uint8_t, stream.avail_out);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return (struct lh_bytes){packed, stream.total_out};
}

struct lh_bytes pack_zstd(struct lh_bytes plain)
{
    size_t room = ZSTD_compressBound(plain.len);
    uint8_t *packed = LH_NEW(test_arena(), uint8_t, room);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, 0);
    size_t len = ZSTD_compress2(context, packed, room, plain.data, plain.len);
    ZSTD_freeCCtx(context);
    assert_false(ZSTD_isError(len));
    return (struct lh_bytes){packed, len};
}

struct lh_bytes bytes_joined(struct lh_bytes first, struct lh_bytes second)
{
    uint8_t *both = LH_NEW(test_arena(), uint8_t, first.len + second.len);
    memcpy(both, first.data, first.len);
    memcpy(both + first.len, second.data, second.len);
    return (struct lh_bytes){both, first.len + second.len};
}
