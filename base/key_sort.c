#include "base/key_sort.h"

#include <stdlib.h>

#include "base/vector.h"

enum { FEW_ITEMS = 16 };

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
    const char *copy = memcpy(starts + count, items, count * item_size);
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(copy + i * item_size);
        least = LH_MIN(least, keys[i]);
        most = LH_MAX(most, keys[i]);
    }
    int shift = 0;
    while ((most - least) >> shift >= count)
        shift++;
    memset(starts, 0, count * sizeof *starts);
    bool has_crowd = false;
    for (size_t i = 0; i < count; i++)
        has_crowd |= ++starts[(keys[i] - least) >> shift] > FEW_ITEMS;
    for (size_t i = 1; i < count; i++)
        starts[i] += starts[i - 1];
    for (size_t i = count; i-- > 0;)
        members[--starts[(keys[i] - least) >> shift]] = (uint32_t)i;
    // An insertion sort, which never has to go far: it leaves the crowded buckets to qsort.
    for (size_t i = 1; i < count; i++) {
        uint32_t member = members[i];
        size_t at = i;
        for (; at && i - at < FEW_ITEMS; at--) {
            uint32_t other = members[at - 1];
            if (keys[other] < keys[member] ||
                (keys[other] == keys[member] &&
                 compare(copy + other * item_size, copy + member * item_size) <= 0))
                break;
            members[at] = other;
        }
        members[at] = member;
    }
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + i * item_size, copy + members[i] * item_size, item_size);
    for (size_t i = 0; has_crowd && i < count; i++) {
        size_t crowd = (i + 1 < count ? starts[i + 1] : count) - starts[i];
        if (crowd > FEW_ITEMS)
            qsort((char *)items + starts[i] * item_size, crowd, item_size, compare);
    }
    free(keys);
}
