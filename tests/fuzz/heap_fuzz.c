// Scans a sound heap after the input has changed some of its words.
#include <stdlib.h>

#include "agent/heap/scan.h"
#include "base/reader.h"
#include "tests/agent/heap/model_heap.h"
#include "tests/fuzz/fuzz.h"

/// Random bytes would seldom be an address, or near a word's old value.
static uint64_t read_value(struct lh_reader *in, uint64_t old_value)
{
    uint8_t kind = lh_read_u8(in) % (MODEL_PARTS + 3);
    if (kind == MODEL_PARTS)
        return lh_read_u64le(in);
    uint64_t small = lh_read_u8(in);
    if (kind == MODEL_PARTS + 1)
        return old_value ^ small;
    small = (small << 8 | lh_read_u8(in)) * sizeof small % MODEL_PART_BYTES;
    return kind < MODEL_PARTS ? model_address(kind) + small : small;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct model_heap model;
    struct lh_reader in = lh_reader_of((struct lh_bytes){data, size});
    model_heap_init(&model, lh_read_u8(&in) % MODEL_GLIBCS);
    while (lh_reader_left(&in)) {
        uint32_t place = lh_read_u8(&in);
        // Most of what means something is near the start of a part.
        size_t index = lh_read_u8(&in) + place / MODEL_PARTS % 16 / 2 * (place / 128) * 256;
        uint64_t *word = &model.words[place % MODEL_PARTS][index];
        *word = read_value(&in, *word);
    }
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__HeapScan *scan = NULL;
    struct lh_error *err =
        heap_scan(&arena, &model.core, (struct scan_options){.most_stacks = 10}, &scan);
    if (!err && (scan->holdings->lost_count > scan->holdings->live_count ||
                 scan->holdings->lost_bytes > scan->holdings->live_bytes))
        abort();
    lh_error_free(err);
    return 0;
}
