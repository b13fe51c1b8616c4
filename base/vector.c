#include "base/vector.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 8 };

void *lh_vector_grow(struct lh_arena *arena, void *items, size_t item_size, size_t count,
                     size_t more, size_t *capacity)
{
    size_t wanted;
    if (__builtin_add_overflow(count, more, &wanted))
        return NULL;
    wanted = LH_MAX(wanted, LH_MAX(2 * *capacity, (size_t)FIRST_CAPACITY));
    void *grown =
        arena ? lh_arena_alloc(arena, wanted, item_size) : reallocarray(items, wanted, item_size);
    if (!grown)
        return NULL;
    if (arena && count)
        memcpy(grown, items, count * item_size);
    *capacity = wanted;
    return grown;
}

void lh_sort(void *items, size_t count, size_t item_size,
             int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}

static int by_value(const void *a, const void *b)
{
    return LH_COMPARE(*(const double *)a, *(const double *)b);
}

void lh_sort_doubles(double *values, size_t count)
{
    lh_sort(values, count, sizeof *values, by_value);
}
