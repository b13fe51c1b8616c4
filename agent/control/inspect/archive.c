#include "agent/control/inspect/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "agent/collect/proc/procfs.h"
#include "base/file.h"

enum { LEVEL = 1, STEP_BYTES = 4 * LH_MIB }; // the fastest level, as the node has other work

static void free_compressor(ZSTD_CCtx **compressor)
{
    ZSTD_freeCCtx(*compressor);
}

static struct lh_error *check(size_t result)
{
    return ZSTD_isError(result) ? lh_error_new(LH_FAILED, "zstd: %s", ZSTD_getErrorName(result))
                                : NULL;
}

static struct lh_error *compress_step(ZSTD_CCtx *compressor, ZSTD_inBuffer in, bool is_last,
                                      void *buffer, int fd, uint64_t *written)
{
    for (size_t unflushed = 0; in.pos < in.size || (is_last && unflushed);) {
        ZSTD_outBuffer out = {buffer, STEP_BYTES, 0};
        unflushed =
            ZSTD_compressStream2(compressor, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_continue);
        LH_TRY(check(unflushed));
        LH_TRY(lh_write_all(fd, (struct lh_bytes){buffer, out.pos}));
        *written += out.pos;
    }
    return NULL;
}

static struct lh_error *compress(int core_fd, uint64_t core_bytes, int fd, uint64_t *written)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(free_compressor) ZSTD_CCtx *compressor = ZSTD_createCCtx();
    uint8_t *in = LH_NEW_UNSET(&arena, uint8_t, STEP_BYTES);
    uint8_t *out = LH_NEW_UNSET(&arena, uint8_t, STEP_BYTES);
    LH_TRY_ALLOC(compressor && in && out);
    LH_TRY(check(ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL)));
    LH_TRY(check(ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1)));
    LH_TRY(check(ZSTD_CCtx_setPledgedSrcSize(compressor, core_bytes)));
    *written = 0;
    for (uint64_t at = 0; at < core_bytes; at += STEP_BYTES) {
        size_t len = LH_MIN(core_bytes - at, (uint64_t)STEP_BYTES);
        LH_TRY(lh_read_at(core_fd, at, in, len));
        // A file system that cannot do this gives all of the space back at the end.
        fallocate(core_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)at, STEP_BYTES);
        LH_TRY(compress_step(compressor, (ZSTD_inBuffer){in, len, 0}, at + len == core_bytes, out,
                             fd, written));
    }
    return NULL;
}

struct lh_error *archive_save(const struct sink *core, uint64_t core_bytes, const char *folder,
                              const char *path, uint64_t *compressed_bytes)
{
    LH_AUTO(sink_close) struct sink dump = SINK_IN_MEMORY;
    LH_TRY(sink_open_file(folder, &dump));
    LH_TRY(lh_error_wrap(compress(core->fd, core_bytes, dump.fd, compressed_bytes),
                         "cannot compress its core into %s", folder));
    if (fdatasync(dump.fd) != 0 ||
        linkat(AT_FDCWD, proc_path_of_fd(dump.fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0)
        return lh_error_errno(errno, "cannot save %s", path);
    return NULL;
}
