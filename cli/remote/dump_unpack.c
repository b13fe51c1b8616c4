#include "cli/remote/dump_unpack.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"

enum { CHUNK_BYTES = LH_MIB, BLOCK_BYTES = 4096 };

struct unpacker {
    const struct unpacking *job;
    ZSTD_DCtx *context;
    ZSTD_outBuffer out; // written only when full, so that its blocks are those of the file
    int64_t done_bytes;
    bool is_in_frame;
};

static void unpacker_deinit(struct unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->context);
}

/// The end of the run of blocks from `at` on that are all zero, or that all are not.
static size_t end_of_run(struct lh_bytes chunk, size_t at, bool of_zeros)
{
    static const uint8_t zeros[BLOCK_BYTES];
    for (size_t len; at < chunk.len; at += len) {
        len = LH_MIN(chunk.len - at, sizeof zeros);
        if ((memcmp(chunk.data + at, zeros, len) == 0) != of_zeros)
            break;
    }
    return at;
}

static struct lh_error *flush(struct unpacker *unpacker)
{
    const struct unpacking *job = unpacker->job;
    struct lh_bytes chunk = {unpacker->out.dst, unpacker->out.pos};
    if ((int64_t)chunk.len > job->core_bytes - unpacker->done_bytes)
        return lh_error_new(LH_MALFORMED, "it unpacks to more than its size");
    for (size_t at, end = 0; (at = end_of_run(chunk, end, true)) < chunk.len;) {
        end = end_of_run(chunk, at, false);
        if (lseek(job->to, unpacker->done_bytes + (off_t)at, SEEK_SET) < 0)
            return lh_error_errno(errno, "cannot seek");
        LH_TRY(lh_write_all(job->to, (struct lh_bytes){chunk.data + at, end - at}));
    }
    unpacker->done_bytes += (int64_t)chunk.len;
    unpacker->out.pos = 0;
    job->progressed(job->context, unpacker->done_bytes);
    return NULL;
}

/// libzstd verifies a checksum only if the frame's header says that there is one.
static struct lh_error *check_header(int fd, int64_t offset)
{
    enum { FLAGS_AT = 4, HAS_CHECKSUM = 1 << 2 };
    uint8_t header[FLAGS_AT + 1];
    LH_TRY(lh_read_at(fd, (uint64_t)offset, header, sizeof header));
    return header[FLAGS_AT] & HAS_CHECKSUM ? NULL
                                           : lh_error_new(LH_MALFORMED, "it has no checksum");
}

static struct lh_error *feed(struct unpacker *unpacker, ZSTD_inBuffer in, int64_t offset)
{
    for (bool may_have_more = true; may_have_more;) {
        if (!unpacker->is_in_frame)
            LH_TRY(check_header(unpacker->job->from, offset + (int64_t)in.pos));
        size_t status = ZSTD_decompressStream(unpacker->context, &unpacker->out, &in);
        if (ZSTD_isError(status))
            return lh_error_new(LH_MALFORMED, "%s", ZSTD_getErrorName(status));
        unpacker->is_in_frame = status != 0;
        bool is_full = unpacker->out.pos == unpacker->out.size;
        may_have_more = in.pos < in.size || (is_full && unpacker->is_in_frame);
        if (is_full)
            LH_TRY(flush(unpacker));
    }
    return NULL;
}

struct lh_error *dump_unpack(const struct unpacking *job)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(unpacker_deinit)
    struct unpacker unpacker = {
        .job = job,
        .context = ZSTD_createDCtx(),
        .out = {LH_NEW_UNSET(&arena, uint8_t, CHUNK_BYTES), CHUNK_BYTES, 0}};
    uint8_t *input = LH_NEW_UNSET(&arena, uint8_t, CHUNK_BYTES);
    LH_TRY_ALLOC(unpacker.context && unpacker.out.dst && input);
    if (ftruncate(job->to, 0) || ftruncate(job->to, job->core_bytes))
        return lh_error_errno(errno, "cannot give it its size");
    for (int64_t offset = 0; offset < job->compressed_bytes; offset += CHUNK_BYTES) {
        size_t len = (size_t)LH_MIN(job->compressed_bytes - offset, CHUNK_BYTES);
        LH_TRY(lh_read_at(job->from, (uint64_t)offset, input, len));
        LH_TRY(feed(&unpacker, (ZSTD_inBuffer){input, len, 0}, offset));
    }
    LH_TRY(flush(&unpacker));
    if (unpacker.is_in_frame || unpacker.done_bytes != job->core_bytes)
        return lh_error_new(LH_MALFORMED, "it ends too soon");
    return NULL;
}
