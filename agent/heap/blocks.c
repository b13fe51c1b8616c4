#include "agent/heap/blocks.h"

#include <stdlib.h>

// A gap wider than this ends a zone, which so has a bounded number of slices for each block.
enum { SLICE_BYTES = LH_KIB, WIDEST_GAP_BYTES = 256 * LH_KIB };

/// Blocks that begin near one another. It has one more slice than it spans, for their end.
struct zone {
    uint64_t start;
    size_t first_slice, last_slice;
};

void blocks_deinit(block_list *blocks)
{
    free(blocks->items);
    *blocks = (block_list){0};
}

static int by_start(const void *a, const void *b)
{
    return LH_COMPARE(((const struct block *)a)->start, ((const struct block *)b)->start);
}

void blocks_sort(block_list *blocks)
{
    for (size_t i = 1; i < blocks->count; i++)
        if (blocks->items[i].start < blocks->items[i - 1].start) {
            lh_sort(blocks->items, blocks->count, sizeof *blocks->items, by_start);
            return;
        }
}

struct block *blocks_starting_at(const block_list *blocks, uint64_t start)
{
    struct block key = {.start = start};
    return blocks->count ? bsearch(&key, blocks->items, blocks->count, sizeof key, by_start) : NULL;
}

void block_finder_deinit(struct block_finder *finder)
{
    free(finder->zones.items);
    free(finder->firsts.items);
    *finder = (struct block_finder){0};
}

/// Takes the blocks from `*next` on that are in one zone.
static struct lh_error *add_zone(struct block_finder *finder, size_t count, uint32_t *next)
{
    const struct block *all = finder->blocks;
    struct zone zone = {.start = all[*next].start, .first_slice = finder->firsts.count};
    do {
        zone.last_slice = zone.first_slice + (all[*next].start - zone.start) / SLICE_BYTES;
        while (finder->firsts.count <= zone.last_slice)
            LH_TRY_ALLOC(LH_PUSH(NULL, &finder->firsts, *next));
    } while (++*next < count && all[*next].start - all[*next - 1].start <= WIDEST_GAP_BYTES);
    LH_TRY_ALLOC(LH_PUSH(NULL, &finder->firsts, *next) && LH_PUSH(NULL, &finder->zones, zone));
    return NULL;
}

struct lh_error *block_finder_init(struct block_finder *finder, const block_list *blocks)
{
    *finder = (struct block_finder){.blocks = blocks->items};
    if (!blocks->count)
        return NULL;
    finder->lowest = blocks->items[0].start;
    finder->highest = block_end(blocks->items[blocks->count - 1]);
    for (uint32_t next = 0; next < blocks->count;)
        LH_TRY(add_zone(finder, blocks->count, &next));
    return NULL;
}

uint32_t block_finder_below(const struct block_finder *finder, uint64_t address)
{
    if (!finder->zones.count || address < finder->lowest)
        return GRAPH_NONE;
    const struct zone *zone = finder->zones.items;
    for (size_t left = finder->zones.count; left > 1; left -= left / 2)
        zone += zone[left / 2].start <= address ? left / 2 : 0;
    size_t slice = zone->first_slice + (address - zone->start) / SLICE_BYTES;
    slice = LH_MIN(slice, zone->last_slice);
    uint32_t first = finder->firsts.items[slice];
    for (uint32_t end = finder->firsts.items[slice + 1]; first < end;) {
        uint32_t middle = first + (end - first) / 2;
        if (finder->blocks[middle].start <= address)
            first = middle + 1;
        else
            end = middle;
    }
    return first - 1;
}
