#include "server/symbols/helper/range_index.h"

bool range_index_add(struct lh_arena *arena, range_index *index, uint64_t start, uint64_t end,
                     void *owner)
{
    return end <= start ||
           LH_PUSH(arena, index, (struct range){.start = start, .end = end, .owner = owner});
}

static int outer_first(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->start != b->start ? LH_COMPARE(a->start, b->start) : LH_COMPARE(b->end, a->end);
}

void range_index_seal(range_index *index)
{
    lh_sort(index->items, index->count, sizeof *index->items, outer_first);
    uint64_t reach = 0;
    for (size_t i = 0; i < index->count; i++) {
        reach = LH_MAX(reach, index->items[i].end);
        index->items[i].reach = reach;
    }
}

static const struct range *find_before(const range_index *index, uint64_t address, size_t limit)
{
    for (size_t i = limit; i > 0 && index->items[i - 1].reach > address; i--)
        if (index->items[i - 1].end > address)
            return &index->items[i - 1];
    return NULL;
}

const struct range *range_index_find(const range_index *index, uint64_t address)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return find_before(index, address, low);
}

const struct range *range_index_next(const range_index *index, uint64_t address,
                                     const struct range *previous)
{
    return find_before(index, address, (size_t)(previous - index->items));
}
