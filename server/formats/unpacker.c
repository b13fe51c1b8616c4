#include "server/formats/unpacker.h"

#define ZLIB_CONST
#include <errno.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/bytes.h"
#include "base/units.h"

enum {
    CHUNK_BYTES = 64 * LH_KIB,
    MAGIC_BYTES = 4,
    MOST_LAYERS = 3,
    MOST_WINDOW_LOG = 27, // as `zstd --long` and `zstd --ultra` need
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
};

enum packing { PLAIN, GZIP, ZSTD };

/// Unpacks what the layer before it gives; the first one reads the file. Only the last is plain.
struct layer {
    enum packing packing;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    bool is_in_frame;
    int64_t given_bytes;
    struct lh_bytes unread; // in `chunk`
    uint8_t chunk[CHUNK_BYTES];
};

struct unpacker {
    FILE *file;
    int64_t file_bytes, allowance_bytes;
    size_t count;
    struct layer layers[MOST_LAYERS];
};

static struct lh_error *read_layer(struct unpacker *unpacker, size_t number, uint8_t *data,
                                   size_t room, size_t *got);

static struct lh_error *read_beneath(struct unpacker *unpacker, size_t number, uint8_t *data,
                                     size_t room, size_t *got)
{
    if (number)
        return read_layer(unpacker, number - 1, data, room, got);
    *got = fread(data, 1, room, unpacker->file);
    unpacker->file_bytes += (int64_t)*got;
    return ferror(unpacker->file) ? lh_error_errno(errno, "cannot read") : NULL;
}

static void skip(struct lh_bytes *bytes, size_t count)
{
    *bytes = (struct lh_bytes){bytes->data + count, bytes->len - count};
}

static struct lh_error *step_gzip(struct layer *layer, uint8_t *data, size_t room, size_t *got)
{
    // Some writers pad the last member to a block.
    while (!layer->is_in_frame && layer->unread.len && !*layer->unread.data)
        skip(&layer->unread, 1);
    if (!layer->is_in_frame && !layer->unread.len)
        return NULL;
    z_stream *stream = &layer->gzip;
    stream->next_in = layer->unread.data;
    stream->avail_in = (uInt)layer->unread.len;
    stream->next_out = data;
    stream->avail_out = (uInt)LH_MIN(room, LH_GIB);
    int status = inflate(stream, Z_NO_FLUSH);
    *got = (size_t)(stream->next_out - data);
    skip(&layer->unread, layer->unread.len - stream->avail_in);
    layer->is_in_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    if (status == Z_OK || status == Z_BUF_ERROR)
        return NULL;
    LH_TRY_ALLOC(status != Z_MEM_ERROR);
    return lh_error_new(LH_MALFORMED, "its gzip data is damaged: %s",
                        stream->msg ? stream->msg : zError(status));
}

static struct lh_error *step_zstd(struct layer *layer, void *data, size_t room, size_t *got)
{
    if (!layer->is_in_frame && !layer->unread.len)
        return NULL;
    ZSTD_inBuffer in = {layer->unread.data, layer->unread.len, 0};
    ZSTD_outBuffer out = {data, room, 0};
    size_t status = ZSTD_decompressStream(layer->zstd, &out, &in);
    *got = out.pos;
    skip(&layer->unread, in.pos);
    layer->is_in_frame = status != 0;
    if (!ZSTD_isError(status))
        return NULL;
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return lh_error_new(LH_LIMIT,
                            "its zstd window is beyond the limit of %s; pipe it through "
                            "'zstd -dc --long=31'",
                            lh_format_size(INT64_C(1) << MOST_WINDOW_LOG).text);
    return lh_error_new(LH_MALFORMED, "its zstd data is damaged: %s", ZSTD_getErrorName(status));
}

static struct lh_error *check_growth(const struct unpacker *unpacker, const struct layer *layer)
{
    if (layer->given_bytes <= unpacker->allowance_bytes ||
        layer->given_bytes / UNPACKER_MOST_RATIO <= unpacker->file_bytes)
        return NULL;
    return lh_error_new(LH_LIMIT,
                        "it unpacks to over %s and %d times its size, which is the limit; if "
                        "that is right, unpack it into a pipe and read - (stdin)",
                        lh_format_size(unpacker->allowance_bytes).text, UNPACKER_MOST_RATIO);
}

static struct lh_error *read_layer(struct unpacker *unpacker, size_t number, uint8_t *data,
                                   size_t room, size_t *got)
{
    struct layer *layer = &unpacker->layers[number];
    *got = 0;
    if (layer->packing == PLAIN) {
        if (!layer->unread.len)
            return read_beneath(unpacker, number, data, room, got);
        *got = LH_MIN(room, layer->unread.len);
        memcpy(data, layer->unread.data, *got);
        skip(&layer->unread, *got);
        return NULL;
    }
    for (;;) {
        LH_TRY(layer->packing == GZIP ? step_gzip(layer, data, room, got)
                                      : step_zstd(layer, data, room, got));
        layer->given_bytes += (int64_t)*got;
        if (*got)
            return check_growth(unpacker, layer);
        if (layer->unread.len)
            continue;
        layer->unread.data = layer->chunk;
        LH_TRY(read_beneath(unpacker, number, layer->chunk, CHUNK_BYTES, &layer->unread.len));
        if (!layer->unread.len && layer->is_in_frame)
            return lh_error_new(LH_MALFORMED, "its %s data is cut short; copy the file again",
                                layer->packing == GZIP ? "gzip" : "zstd");
        if (!layer->unread.len)
            return NULL;
    }
}

static enum packing packing_of(struct lh_bytes start)
{
    if (lh_bytes_start_with(start, "\x1f\x8b"))
        return GZIP;
    // pzstd begins with a frame that is to be skipped.
    bool is_skippable = start.len >= MAGIC_BYTES && start.data[0] >> 4 == 5 &&
                        memcmp(start.data + 1, "\x2a\x4d\x18", MAGIC_BYTES - 1) == 0;
    return is_skippable || lh_bytes_start_with(start, "\x28\xb5\x2f\xfd") ? ZSTD : PLAIN;
}

static struct lh_error *add_layer(struct unpacker *unpacker)
{
    size_t number = unpacker->count++;
    struct layer *layer = &unpacker->layers[number];
    layer->unread.data = layer->chunk;
    for (size_t got = 1; got && layer->unread.len < MAGIC_BYTES; layer->unread.len += got)
        LH_TRY(read_beneath(unpacker, number, layer->chunk + layer->unread.len,
                            MAGIC_BYTES - layer->unread.len, &got));
    enum packing packing = packing_of(layer->unread);
    if (packing != PLAIN && unpacker->count == MOST_LAYERS)
        return lh_error_new(LH_LIMIT, "it is compressed more than twice over; unpack it first");
    if (packing == GZIP)
        LH_TRY_ALLOC(inflateInit2(&layer->gzip, GZIP_WINDOW_BITS) == Z_OK);
    if (packing == ZSTD) {
        LH_TRY_ALLOC(layer->zstd = ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(layer->zstd, ZSTD_d_windowLogMax, MOST_WINDOW_LOG);
    }
    layer->packing = packing;
    return NULL;
}

struct lh_error *unpacker_create(FILE *file, int64_t allowance_bytes, struct unpacker **unpacker)
{
    struct unpacker *made = *unpacker = calloc(1, sizeof *made);
    LH_TRY_ALLOC(made);
    made->file = file;
    made->allowance_bytes = allowance_bytes;
    do
        LH_TRY(add_layer(made));
    while (made->layers[made->count - 1].packing != PLAIN);
    return NULL;
}

void unpacker_destroy(struct unpacker *unpacker)
{
    for (size_t i = 0; unpacker && i < unpacker->count; i++) {
        if (unpacker->layers[i].packing == GZIP)
            inflateEnd(&unpacker->layers[i].gzip);
        ZSTD_freeDCtx(unpacker->layers[i].zstd);
    }
    free(unpacker);
}

struct lh_error *unpacker_read(struct unpacker *unpacker, uint8_t *data, size_t room, size_t *got)
{
    return read_layer(unpacker, unpacker->count - 1, data, room, got);
}

int64_t unpacker_file_bytes(const struct unpacker *unpacker)
{
    return unpacker->file_bytes;
}
