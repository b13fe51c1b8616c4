#include "agent/managed/addresses.h"

#include "agent/graph/arrays.h"

enum { FENCE_SPACING = 32 };

static int by_address(const void *left, const void *right, void *addresses)
{
    const uint64_t *all = addresses;
    return LH_COMPARE(all[*(const uint32_t *)left], all[*(const uint32_t *)right]);
}

static bool begins_a_run(const uint64_t *addresses, size_t object)
{
    return !object || addresses[object] < addresses[object - 1];
}

/// A runtime walks region by region, so sorting the rising runs is nearly always enough.
static struct lh_error *order_by_runs(uint64_t *addresses, size_t count, uint32_t *order)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    size_t run_count = 0;
    for (size_t object = 0; object < count; object++)
        if (begins_a_run(addresses, object))
            order[run_count++] = (uint32_t)object;
    uint32_t *runs = lh_arena_copy(&scratch, order, run_count * sizeof *order);
    LH_TRY_ALLOC(runs);
    qsort_r(runs, run_count, sizeof *runs, by_address, addresses);
    for (size_t i = 0; i < run_count; i++) {
        uint32_t object = runs[i];
        do
            *order++ = object++;
        while (object < count && !begins_a_run(addresses, object));
    }
    return NULL;
}

struct lh_error *address_index_make(struct lh_arena *arena, const struct gc_dump *dump,
                                    struct address_index *index)
{
    uint64_t *addresses = dump->addresses.items;
    size_t count = dump->addresses.count;
    uint32_t *order = ARRAY_UNSET(arena, uint32_t, count);
    uint64_t *fences = ARRAY_UNSET(arena, uint64_t, count / FENCE_SPACING + 1);
    LH_TRY_ALLOC(order && fences);
    LH_TRY(order_by_runs(addresses, count, order));
    size_t sorted = 1;
    while (sorted < count && addresses[order[sorted - 1]] <= addresses[order[sorted]])
        sorted++;
    if (sorted < count)
        qsort_r(order, count, sizeof *order, by_address, addresses);
    for (size_t i = 0; i < count; i += FENCE_SPACING)
        fences[i / FENCE_SPACING] = addresses[order[i]];
    *index = (struct address_index){dump, order, fences};
    return NULL;
}

uint32_t address_index_find(const struct address_index *index, uint64_t address)
{
    const struct gc_dump *dump = index->dump;
    const uint64_t *addresses = dump->addresses.items;
    size_t count = dump->addresses.count, at = 0;
    if (!count || address < index->fences[0])
        return GRAPH_NONE;
    for (size_t left = (count - 1) / FENCE_SPACING + 1; left > 1; left -= left / 2)
        at += index->fences[at + left / 2] <= address ? left / 2 : 0;
    at *= FENCE_SPACING;
    for (size_t left = LH_MIN(count - at, (size_t)FENCE_SPACING); left > 1; left -= left / 2)
        at += addresses[index->order[at + left / 2]] <= address ? left / 2 : 0;
    uint32_t object = index->order[at];
    uint64_t offset = address - addresses[object];
    return !offset || offset < dump->sorts.items[dump->object_sorts.items[object]].bytes
               ? object
               : GRAPH_NONE;
}
