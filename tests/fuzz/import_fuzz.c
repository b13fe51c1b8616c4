// An import, through the checks that come before the store.
#include "server/import/check.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_arena_with_limit(64 * LH_MIB);
    struct checked_import checked;
    lh_error_free(import_check(&arena, (struct lh_bytes){data, size}, &checked));
    return 0;
}
