#include <stdlib.h>

#include "proto/sample.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_sample sample, again;
    struct lh_error *err = lh_sample_unpack(&arena, (struct lh_bytes){data, size}, &sample);
    if (err) {
        lh_error_free(err);
        return 0;
    }
    struct lh_bytes body;
    struct lh_counters counters = {0};
    if (lh_sample_pack(&arena, &sample, &body) || lh_sample_unpack(&arena, body, &again) ||
        again.count != sample.count || lh_sample_append(&arena, &again, 1, &counters))
        abort();
    // A reading whose detail does not suit its counter has no series, and none has two readings.
    for (size_t i = 0; i < counters.series.count; i++)
        if (counters.series.items[i].points.count != 1)
            abort();
    return 0;
}
