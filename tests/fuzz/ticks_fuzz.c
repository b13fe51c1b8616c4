// A .NET runtime's allocation ticks and its list of methods, to the allocators of each type.
#include <assert.h>

#include "agent/collect/dotnet/diagnostics.h"
#include "agent/managed/allocators.h"
#include "tests/fuzz/fuzz.h"

/// An event is a byte that says which of the two it is, then its payload and its stack, each after
/// a byte of length.
static struct lh_error *list(struct lh_arena *arena, struct lh_reader in, struct ticks *ticks)
{
    while (lh_reader_left(&in) && !in.failed) {
        bool is_tick = lh_read_u8(&in) & 1;
        struct nettrace_event event = {.provider = is_tick ? DOTNET_RUNTIME_PROVIDER
                                                           : TICKS_RUNDOWN_PROVIDER,
                                       .id = is_tick ? 10 : 144,
                                       .pointer_bytes = 8};
        event.payload = lh_read_bytes(&in, lh_read_u8(&in));
        event.stack = lh_read_bytes(&in, lh_read_u8(&in));
        LH_TRY(ticks_take(ticks, &event));
    }
    Lh__Allocations all = LH__ALLOCATIONS__INIT;
    LH_TRY(allocators_list(arena, ticks, &all));
    for (size_t i = 0; i < all.n_types; i++) {
        int64_t left = all.types[i]->allocated_bytes;
        for (size_t j = 0; j < all.types[i]->n_allocators; j++) {
            const Lh__Allocator *allocator = all.types[i]->allocators[j];
            assert(allocator->blame < allocator->n_frames);
            assert(allocator->n_frames <= LH_ALLOCATIONS_MOST_FRAMES);
            left -= allocator->allocated_bytes;
        }
        assert(left >= 0);
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(ticks_deinit) struct ticks ticks = {0};
    lh_error_free(list(&arena, lh_reader_of((struct lh_bytes){data, size}), &ticks));
    return 0;
}
