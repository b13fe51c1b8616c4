#include "agent/graph/arrays.h"

#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 * LH_MIB };

void *array_unset(struct lh_arena *arena, size_t count, size_t size)
{
    char *array = lh_arena_alloc_unset(arena, count, size);
    size_t bytes = count * size, skipped = -(uintptr_t)array % HUGE_PAGE_BYTES;
    if (array && bytes >= skipped + HUGE_PAGE_BYTES) // if the kernel has none, small pages serve
        madvise(array + skipped, (bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                MADV_HUGEPAGE);
    return array;
}

void *array_of_zeros(struct lh_arena *arena, size_t count, size_t size)
{
    void *array = array_unset(arena, count, size);
    return array ? memset(array, 0, count * size) : NULL;
}

uint32_t *array_of_nones(struct lh_arena *arena, size_t count)
{
    uint32_t *array = ARRAY_UNSET(arena, uint32_t, count);
    return array ? memset(array, 0xff, count * sizeof *array) : NULL;
}
