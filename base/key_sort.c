#include "base/key_sort.h"

#include <stdlib.h>

#include "base/vector.h"

enum { FEW_ITEMS = 16 };

struct sorting {
    const char *copy;
    size_t item_size;
    int (*compare)(const void *, const void *);
};

/// Writes the items that `members` number to `sorted`, in order.
static void sort_bucket(const struct sorting *sorting, uint32_t *members, size_t count,
                        char *sorted)
{
    size_t size = sorting->item_size;
    for (size_t i = 1; count <= FEW_ITEMS && i < count; i++) {
        uint32_t member = members[i];
        size_t at = i;
        for (; at && sorting->compare(sorting->copy + members[at - 1] * size,
                                      sorting->copy + member * size) > 0;
             at--)
            members[at] = members[at - 1];
        members[at] = member;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(sorted + i * size, sorting->copy + members[i] * size, size);
    if (count > FEW_ITEMS)
        qsort(sorted, count, size, sorting->compare);
}

void lh_sort_by_key(void *items, size_t count, size_t item_size, uint64_t (*key_of)(const void *),
                    int (*compare)(const void *, const void *))
{
    // Each item needs its key, its number, a bucket and a copy.
    uint64_t *keys = count > FEW_ITEMS && count < UINT32_MAX
                         ? reallocarray(NULL, count, 2 * sizeof *keys + item_size)
                         : NULL;
    if (!keys) {
        lh_sort(items, count, item_size, compare);
        return;
    }
    uint32_t *members = (uint32_t *)(keys + count), *starts = members + count;
    struct sorting sorting = {memcpy(starts + count, items, count * item_size), item_size, compare};
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(sorting.copy + i * item_size);
        least = LH_MIN(least, keys[i]);
        most = LH_MAX(most, keys[i]);
    }
    int shift = 0;
    while ((most - least) >> shift >= count)
        shift++;
    memset(starts, 0, count * sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[(keys[i] - least) >> shift]++;
    for (size_t i = 1; i < count; i++)
        starts[i] += starts[i - 1];
    for (size_t i = count; i-- > 0;)
        members[--starts[(keys[i] - least) >> shift]] = (uint32_t)i;
    for (size_t i = 0; i < count; i++)
        sort_bucket(&sorting, members + starts[i],
                    (i + 1 < count ? starts[i + 1] : count) - starts[i],
                    (char *)items + starts[i] * item_size);
    free(keys);
}
