// A dump from a node. Chance would not make a zstd frame, so the input is compressed: whole it must
// come back, and with the edit that its first two bytes choose it may only be called damaged.
#include <stdlib.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/file.h"
#include "cli/remote/dump_unpack.h"
#include "tests/fuzz/fuzz.h"

static void ignore_progress(LH_UNUSED void *context, LH_UNUSED int64_t core_bytes_done)
{
}

/// False if it is refused.
static bool comes_back(struct lh_arena *arena, struct lh_bytes packed, struct lh_bytes core)
{
    LH_AUTO(lh_close) int from = memfd_create("dump", MFD_CLOEXEC);
    LH_AUTO(lh_close) int to = memfd_create("core", MFD_CLOEXEC);
    uint8_t *again = LH_NEW(arena, uint8_t, core.len);
    if (!again || lh_write_all(from, packed))
        abort();
    struct lh_error *err = dump_unpack(&(struct unpacking){
        from, to, (int64_t)packed.len, (int64_t)core.len, ignore_progress, NULL});
    if (err ? err->code != LH_MALFORMED
            : lh_read_at(to, 0, again, core.len) || memcmp(again, core.data, core.len) != 0)
        abort();
    return lh_succeeded(err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    size_t room = ZSTD_compressBound(size);
    uint8_t *packed = LH_NEW(&arena, uint8_t, room);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!packed || !context)
        abort();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t len = ZSTD_compress2(context, packed, room, data, size);
    ZSTD_freeCCtx(context);
    struct lh_bytes core = {data, size};
    if (ZSTD_isError(len) || !comes_back(&arena, (struct lh_bytes){packed, len}, core))
        abort();
    packed[data[0] % len] ^= data[1];
    comes_back(&arena, (struct lh_bytes){packed, len}, core);
    return 0;
}
