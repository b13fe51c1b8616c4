#include "agent/heap/areas.h"

#include <stdlib.h>

void areas_deinit(area_set *set)
{
    free(set->items);
    *set = (area_set){0};
}

struct lh_error *areas_add(area_set *set, struct span area)
{
    LH_TRY_ALLOC(area.start >= area.end || LH_PUSH(NULL, set, area));
    return NULL;
}

struct lh_error *areas_add_all(area_set *set, const area_set *others)
{
    for (size_t i = 0; i < others->count; i++)
        LH_TRY(areas_add(set, others->items[i]));
    return NULL;
}

static int by_start(const void *a, const void *b)
{
    return LH_COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

void areas_seal(area_set *set)
{
    struct span *all = set->items;
    lh_sort(all, set->count, sizeof *all, by_start);
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (kept && all[i].start <= all[kept - 1].end)
            all[kept - 1].end = LH_MAX(all[kept - 1].end, all[i].end);
        else
            all[kept++] = all[i];
    }
    set->count = kept;
}

static size_t first_ending_above(const area_set *set, uint64_t address)
{
    size_t first = 0;
    for (size_t end = set->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (set->items[middle].end <= address)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

const struct span *areas_find(const area_set *set, uint64_t address)
{
    return areas_first_in(set, (struct span){address, address + 1});
}

const struct span *areas_first_in(const area_set *set, struct span area)
{
    size_t at = first_ending_above(set, area.start);
    return at < set->count && set->items[at].start < area.end ? &set->items[at] : NULL;
}

struct lh_error *areas_add_rest(area_set *set, struct span area, const area_set *taken)
{
    for (size_t at = first_ending_above(taken, area.start);
         at < taken->count && taken->items[at].start < area.end; at++) {
        LH_TRY(areas_add(set, (struct span){area.start, taken->items[at].start}));
        area.start = taken->items[at].end;
    }
    return areas_add(set, area);
}
