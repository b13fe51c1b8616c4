// The events of a .NET heap's graph, to its table of types and its holdings.
#include <assert.h>

#include "agent/collect/dotnet/diagnostics.h"
#include "agent/managed/managed_scan.h"
#include "agent/managed/type_table.h"
#include "server/analysis/why/check.h"
#include "tests/fuzz/fuzz.h"

/// An event is its id, its time and the length of its payload, in a byte each, and the payload.
static struct lh_error *take_events(struct lh_reader in, struct gc_dump *dump)
{
    while (lh_reader_left(&in)) {
        struct nettrace_event event = {.provider = DOTNET_RUNTIME_PROVIDER, .pointer_bytes = 8};
        event.id = lh_read_u8(&in);
        event.time_ns = (int64_t)((uint64_t)lh_read_u8(&in) << 56);
        event.payload = lh_read_bytes(&in, lh_read_u8(&in));
        LH_TRY(gc_dump_take(dump, &event));
    }
    return NULL;
}

/// Random events are hardly ever complete, so this makes up for what the scan relies on.
static struct lh_error *complete(struct gc_dump *dump)
{
    static char *const names[] = {"A", "B", "C"};
    for (size_t i = 0; i < dump->type_names.count; i++)
        if (!dump->type_names.items[i])
            dump->type_names.items[i] = names[i % LH_COUNT(names)];
    size_t left = dump->references.count;
    for (size_t i = 0; i < dump->reference_counts.count; i++) {
        uint32_t *count = &dump->reference_counts.items[i];
        left -= *count = (uint32_t)LH_MIN(*count, left);
    }
    return dump->object_count ? NULL : lh_error_new(LH_MALFORMED, "no objects");
}

static struct lh_error *describe(struct lh_arena *arena, struct lh_reader in, struct gc_dump *dump)
{
    LH_TRY(take_events(in, dump));
    assert(gc_times_pause_us(&dump->times) >= -1);
    if (gc_dump_flaw(dump, 0))
        LH_TRY(complete(dump));
    Lh__TypeTable *table;
    Lh__HeapScan *scan;
    LH_TRY(type_table_make(arena, dump, &table));
    LH_TRY(managed_scan(arena, dump, 2, &scan));
    assert(!scan_check(scan));
    uint64_t bytes = 0;
    for (size_t i = 0; i < table->n_bytes; i++)
        bytes += table->bytes[i];
    assert(bytes == scan->holdings->live_bytes);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(gc_dump_deinit) struct gc_dump dump = {.keeps_objects = true};
    lh_error_free(describe(&arena, lh_reader_of((struct lh_bytes){data, size}), &dump));
    return 0;
}
