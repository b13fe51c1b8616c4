#include <stdlib.h>

#include "server/store/counters/strip.h"
#include "tests/fuzz/fuzz.h"

/// What is read of a strip is written back as the bytes that it came from.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer again = {0};
    struct lh_reader in = lh_reader_of((struct lh_bytes){data, size});
    int64_t first_unix_ms = (int64_t)lh_read_u64le(&in);
    struct lh_bytes strip = lh_read_bytes(&in, lh_reader_left(&in));
    stored_samples samples = {0};
    for (struct strip_reader reader = strip_reader_of(first_unix_ms, strip); strip_next(&reader);)
        if (!LH_PUSH(&arena, &samples, reader.sample))
            abort();
    if (strip_write(samples.items, samples.count, &again) &&
        (again.len > strip.len || memcmp(again.data, strip.data, again.len) != 0))
        abort();
    return 0;
}
