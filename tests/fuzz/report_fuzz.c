// An agent's greeting and its report, through the checks that come before the store.
#include "proto/pb.h"
#include "server/ingest/check.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct lh_bytes bytes = {data, size};
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_pb_arena_for(2 * size);
    Lh__Hello *hello;
    struct lh_error *err = lh_pb_unpack(&arena, &lh__hello__descriptor, bytes, &hello);
    lh_error_free(err ? err : hello_check(hello));

    Lh__Report *report;
    struct checked_report checked;
    err = lh_pb_unpack(&arena, &lh__report__descriptor, bytes, &report);
    lh_error_free(err ? err : report_check(&arena, "node", report, &checked));
    return 0;
}
