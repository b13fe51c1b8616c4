// Seed it with small programs that have debug information.
#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"
#include "server/symbols/helper/resolve.h"
#include "tests/fuzz/fuzz.h"

enum { USUAL_START_OF_CODE = 0x1000, STRIDE = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_close) int fd = memfd_create("elf", MFD_CLOEXEC);
    if (lh_write_all(fd, (struct lh_bytes){data, size}))
        abort();
    uint64_t offsets[64];
    for (size_t i = 0; i < LH_COUNT(offsets); i++)
        offsets[i] = USUAL_START_OF_CODE + i * STRIDE;
    Lh__SymbolizeRequest request = {
        .offsets = offsets, .n_offsets = LH_COUNT(offsets), .use_dwarf = true};
    Lh__SymbolizeReply reply = LH__SYMBOLIZE_REPLY__INIT;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    lh_error_free(resolve(&arena, (struct symbol_files){fd, -1, -1}, &request, &reply));
    return 0;
}
