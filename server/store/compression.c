#include "server/store/compression.h"

#include <zstd.h>

#include "base/reader.h"

enum codec { CODEC_PLAIN, CODEC_ZSTD };
enum { QUICK_LEVEL = -1, USUAL_LEVEL = 1, MOST_PLAIN_BYTES = 64 * LH_MIB };

struct lh_error *compression_pack(struct lh_arena *arena, struct lh_bytes plain,
                                  enum compression compression, struct lh_bytes *stored)
{
    uint8_t *packed = LH_NEW(arena, uint8_t, 1 + plain.len);
    LH_TRY_ALLOC(packed);
    if (compression != COMPRESSION_NONE) {
        int level = compression == COMPRESSION_QUICK ? QUICK_LEVEL : USUAL_LEVEL;
        // With no more room than the plain form needs, zstd fails where it would not help.
        size_t len = ZSTD_compress(packed + 1, plain.len, plain.data, plain.len, level);
        if (!ZSTD_isError(len)) {
            packed[0] = CODEC_ZSTD;
            *stored = (struct lh_bytes){packed, 1 + len};
            return NULL;
        }
    }
    packed[0] = CODEC_PLAIN;
    if (plain.len)
        memcpy(packed + 1, plain.data, plain.len);
    *stored = (struct lh_bytes){packed, 1 + plain.len};
    return NULL;
}

struct lh_error *compression_unpack(struct lh_arena *arena, struct lh_bytes stored,
                                    struct lh_bytes *plain)
{
    struct lh_reader in = lh_reader_of(stored);
    uint8_t codec = lh_read_u8(&in);
    struct lh_bytes rest = lh_read_bytes(&in, lh_reader_left(&in));
    LH_TRY(lh_reader_error(&in));
    if (codec == CODEC_PLAIN) {
        *plain = rest;
        return NULL;
    }
    unsigned long long len = ZSTD_getFrameContentSize(rest.data, rest.len);
    if (codec == CODEC_ZSTD && len <= MOST_PLAIN_BYTES) {
        uint8_t *unpacked = LH_NEW_UNSET(arena, uint8_t, len);
        LH_TRY_ALLOC(unpacked);
        *plain = (struct lh_bytes){unpacked, len};
        if (ZSTD_decompress(unpacked, len, rest.data, rest.len) == len)
            return NULL;
    }
    return lh_error_new(LH_MALFORMED, "a stored value does not decompress");
}
