#include "agent/graph/buckets.h"

#include "agent/graph/arrays.h"

struct lh_error *buckets_sort(struct lh_arena *arena, const uint32_t *keys, uint32_t count,
                              uint32_t key_count, struct buckets *buckets)
{
    uint32_t *starts = buckets->starts = ARRAY_OF_ZEROS(arena, uint32_t, (size_t)key_count + 1);
    LH_TRY_ALLOC(starts);
    for (uint32_t i = 0; i < count; i++)
        if (keys[i] != GRAPH_NONE)
            starts[keys[i]]++;
    for (uint32_t key = 0; key < key_count; key++)
        starts[key + 1] += starts[key];
    LH_TRY_ALLOC(buckets->indexes = ARRAY_UNSET(arena, uint32_t, starts[key_count]));
    for (uint32_t i = count; i-- > 0;)
        if (keys[i] != GRAPH_NONE)
            buckets->indexes[--starts[keys[i]]] = i;
    return NULL;
}
