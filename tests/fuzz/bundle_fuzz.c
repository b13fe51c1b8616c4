#include <stdlib.h>

#include "base/reader.h"
#include "proto/pb.h"
#include "server/store/counters/bundles.h"
#include "tests/fuzz/fuzz.h"

/// The samples of a bundle, bundled again, are read back the same.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_reader in = lh_reader_of((struct lh_bytes){data, size});
    struct lh_bytes head = lh_read_bytes(&in, lh_read_u8(&in));
    stored_samples samples = {0}, again = {0};
    lh_error_free(
        bundle_unpack(&arena, 0, head, lh_read_bytes(&in, lh_reader_left(&in)), &samples));
    struct bundle bundle = {.samples = LH__SAMPLE_BUNDLE__INIT};
    for (size_t i = 0; i < samples.count; i++)
        if (bundle_add(&bundle, &arena, &samples.items[i]))
            abort();
    struct lh_bytes bodies = {bundle.bodies.items, bundle.bodies.count};
    if (lh_pb_pack(&arena, &bundle.samples.base, &head) ||
        bundle_unpack(&arena, 0, head, bodies, &again) || again.count != samples.count)
        abort();
    for (size_t i = 0; i < samples.count; i++) {
        const struct stored_sample *a = &samples.items[i], *b = &again.items[i];
        if (a->process != b->process || a->key != b->key || a->time_unix_ms != b->time_unix_ms ||
            a->is_in_depth != b->is_in_depth || a->body.len != b->body.len ||
            memcmp(a->body.data, b->body.data, a->body.len) != 0)
            abort();
    }
    return 0;
}
