// A scan from a node, as the server checks it and makes a reply of it.
#include "server/analysis/why/check.h"
#include "server/analysis/why/why.h"
#include "tests/fuzz/fuzz.h"

static struct lh_error *answer(struct lh_arena *arena, struct lh_bytes packed)
{
    static const struct lh_frame frames[] = {{.function = "vtable for A", .module = "a"},
                                             {.module = "a", .offset = 8},
                                             {.function = "main", .line = 1},
                                             {0}};
    Lh__HeapScan *scan;
    LH_TRY(lh_pb_unpack(arena, &lh__heap_scan__descriptor, packed, &scan));
    LH_TRY(scan_check(scan));
    struct lh_stack *stacks = LH_NEW(arena, struct lh_stack, scan->stacks->n_stacks);
    LH_TRY_ALLOC(stacks);
    for (uint32_t i = 0; i < scan->stacks->n_stacks; i++)
        stacks[i] = (struct lh_stack){.frames = frames + i % 3, .depth = (i + 1) % 4 % 3};
    Lh__WhyReply *reply;
    return why_compute(arena, &(struct named_scan){.scan = scan, .stacks = stacks},
                       (struct why_wish){.limit = 2}, &reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_pb_arena_for(size);
    lh_error_free(answer(&arena, (struct lh_bytes){data, size}));
    return 0;
}
