#include "server/symbols/reply.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const uint64_t offset = 1;
    struct symbol_result result;
    lh_error_free(symbol_reply_read(&arena, (struct lh_bytes){data, size}, &offset, 1, &result));
    return 0;
}
