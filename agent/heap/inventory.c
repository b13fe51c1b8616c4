#include "agent/heap/inventory.h"

#include <math.h>
#include <stdlib.h>

#include "agent/heap/glibc_chunks.h"
#include "base/text.h"

#define RESTART_EXACT "start it with 'leakhound exec --exact', which records every block"

// Leaves room in a graph's numbers for the roots.
enum { MOST_BLOCKS = INT32_MAX };

void inventory_deinit(struct inventory *inventory)
{
    blocks_deinit(&inventory->blocks);
    free(inventory->members.items);
    areas_deinit(&inventory->understood);
    *inventory = (struct inventory){0};
}

static int by_node(const void *a, const void *b)
{
    return LH_COMPARE(((const struct graph_member *)a)->node,
                      ((const struct graph_member *)b)->node);
}

uint32_t inventory_group_of(const struct inventory *inventory, uint32_t block)
{
    struct graph_member key = {.node = block};
    const struct graph_member *member =
        bsearch(&key, inventory->members.items, inventory->members.count, sizeof key, by_node);
    return member ? member->group : GRAPH_NONE;
}

static bool has_every_block(const struct probe_tables *tables)
{
    return tables->malloc_address && !tables->has_skipped && !tables->is_malloc_unseen;
}

static struct lh_error *check_listable(const struct core *core, const struct samples *samples,
                                       const struct glibc_arenas *arenas, const char **allocator)
{
    const struct probe_tables *tables = &samples->tables;
    const struct core_module *module = core_module_at(core, tables->malloc_address);
    // A program's own malloc may only pass calls on, and then the probe has seen some.
    if (tables->is_malloc_unseen && !samples->blocks.count)
        return lh_error_new(LH_UNSUPPORTED, "its allocator is linked into the program, where its "
                                            "blocks cannot be listed; link it dynamically");
    bool is_glibc = !module || glibc_is_libc(module) || tables->is_malloc_unseen;
    *allocator = is_glibc ? "glibc" : lh_base_name(module->path);
    if (has_every_block(tables) || (is_glibc && (arenas->heaps.count || arenas->is_incomplete)))
        return NULL;
    if (!is_glibc)
        return lh_error_new(LH_UNSUPPORTED,
                            "it uses %s, and only glibc's blocks can be listed while the probe "
                            "samples; " RESTART_EXACT,
                            *allocator);
    if (core->missing_bytes)
        return lh_error_new(LH_MALFORMED, "the core lacks the memory where its heap is described");
    return lh_error_new(LH_UNSUPPORTED, "it has no heap of glibc's malloc; if it uses another "
                                        "allocator, " RESTART_EXACT);
}

static struct lh_error *add_member(struct inventory *inventory, const struct sample *sample)
{
    if (sample->origin.group == GRAPH_NONE)
        return NULL;
    struct graph_member member = {(uint32_t)inventory->blocks.count - 1, sample->origin.group,
                                  sample->bytes, 1};
    if (sample->origin.mean_bytes > 1 && sample->bytes) {
        member.count = -1 / expm1(-(double)sample->bytes / sample->origin.mean_bytes);
        member.bytes = (uint64_t)llround(member.count * (double)sample->bytes);
        inventory->has_estimates = true;
    }
    LH_TRY_ALLOC(LH_PUSH(NULL, &inventory->members, member));
    return NULL;
}

/// False in `*is_added` if it overlaps the one before, as only damage can make it.
static struct lh_error *add_block(struct inventory *inventory, struct block block, bool *is_added)
{
    block_list *blocks = &inventory->blocks;
    struct block *last = blocks->count ? &blocks->items[blocks->count - 1] : NULL;
    *is_added =
        (!last || block.start >= block_end(*last)) && block.start >> BLOCK_ADDRESS_BITS == 0;
    if (!*is_added)
        return NULL;
    if (blocks->count == MOST_BLOCKS)
        return lh_error_new(LH_LIMIT, "it has more than %d blocks", MOST_BLOCKS);
    if (last && last->slack_bytes > block.start - last->start - last->bytes)
        last->slack_bytes = block.start - last->start - last->bytes;
    LH_TRY_ALLOC(LH_PUSH(NULL, blocks, block));
    return NULL;
}

/// `sample` is the first that lies in it, or NULL.
static struct lh_error *add_chunk(struct inventory *inventory, struct block chunk,
                                  const struct sample *sample)
{
    if (sample && sample->bytes > chunk.bytes)
        sample = NULL; // of an earlier block, which was freed unseen
    if (sample && sample->start == chunk.start &&
        chunk.bytes - sample->bytes <= BLOCK_MOST_SLACK_BYTES)
        chunk = (struct block){chunk.start, sample->bytes, chunk.bytes - sample->bytes};
    bool is_added = false;
    LH_TRY(add_block(inventory, chunk, &is_added));
    return is_added && sample ? add_member(inventory, sample) : NULL;
}

/// Allocators round a size up, by a quarter of its power of two at most.
static uint64_t likely_slack_bytes(uint64_t bytes)
{
    uint64_t step = bytes > 64 ? UINT64_C(1) << (61 - __builtin_clzll(bytes - 1)) : 16;
    return LH_MIN(bytes <= 8 ? 8 - bytes : -bytes % step, BLOCK_MOST_SLACK_BYTES);
}

/// A sample that is in none of glibc's chunks.
static struct lh_error *add_stray(const struct core *core, const struct glibc_chunks *chunks,
                                  const struct sample *sample, struct inventory *inventory)
{
    // In a heap that made sense, its place is free.
    if (areas_find(&chunks->understood, sample->start) || sample->bytes >> BLOCK_ADDRESS_BITS ||
        !core_region_at(core, sample->start))
        return NULL;
    struct block block = {sample->start, sample->bytes, likely_slack_bytes(sample->bytes)};
    bool is_added = false;
    LH_TRY(add_block(inventory, block, &is_added));
    return is_added ? add_member(inventory, sample) : NULL;
}

static struct lh_error *merge(const struct core *core, const struct glibc_chunks *chunks,
                              const struct samples *samples, struct inventory *inventory)
{
    LH_TRY_ALLOC(
        LH_RESERVE(NULL, &inventory->blocks, LH_MAX(chunks->blocks.count, samples->blocks.count)) &&
        LH_RESERVE(NULL, &inventory->members, samples->blocks.count));
    const struct sample *all = samples->blocks.items;
    size_t next = 0, count = samples->blocks.count;
    for (size_t i = 0; i < chunks->blocks.count; i++) {
        struct block chunk = chunks->blocks.items[i];
        for (; next < count && all[next].start < chunk.start; next++)
            LH_TRY(add_stray(core, chunks, &all[next], inventory));
        bool has_sample = next < count && all[next].start < block_end(chunk);
        LH_TRY(add_chunk(inventory, chunk, has_sample ? &all[next] : NULL));
        while (next < count && all[next].start < block_end(chunk))
            next++;
    }
    for (; next < count; next++)
        LH_TRY(add_stray(core, chunks, &all[next], inventory));
    return NULL;
}

/// What another allocator took by brk, as tcmalloc does.
static struct span break_area(const struct core *core, const struct probe_tables *tables)
{
    uint64_t end = core_word(core, tables->break_at);
    const struct core_region *region = core_region_at(core, end - 1);
    if (!region || region->path)
        return (struct span){0};
    const struct core_module *before = core_module_at(core, region->start);
    return (struct span){before ? before->end : region->start, end};
}

/// With every block listed, all else of an allocator's is free space and its own records.
static struct lh_error *understand_allocators(const struct core *core,
                                              const struct samples *samples, bool takes_break,
                                              struct inventory *inventory)
{
    LH_TRY(areas_add_all(&inventory->understood, &samples->allocators));
    for (size_t i = 0; i < TABLES_MOST_ALLOCATORS; i++) {
        const struct core_module *module = core_module_at(core, samples->tables.allocators[i]);
        if (module && !glibc_is_libc(module))
            LH_TRY(areas_add(&inventory->understood, (struct span){module->start, module->end}));
    }
    inventory->lacks_blocks = samples->tables.has_lost || samples->is_damaged;
    return takes_break ? areas_add(&inventory->understood, break_area(core, &samples->tables))
                       : NULL;
}

/// So that no block is also taken for a root.
static struct lh_error *understand_blocks(struct inventory *inventory)
{
    areas_seal(&inventory->understood);
    LH_AUTO(areas_deinit) area_set outside = {0};
    const struct span *around = NULL;
    for (size_t i = 0; i < inventory->blocks.count; i++) {
        struct block block = inventory->blocks.items[i];
        if (!around || block.start >= around->end)
            around = areas_find(&inventory->understood, block.start);
        if (!around)
            LH_TRY(areas_add(&outside, (struct span){block.start, block_end(block)}));
    }
    LH_TRY(areas_add_all(&inventory->understood, &outside));
    areas_seal(&inventory->understood);
    return NULL;
}

static struct lh_error *list_chunks(const struct core *core, const struct samples *samples,
                                    const struct glibc_arenas *arenas, struct glibc_chunks *chunks)
{
    LH_AUTO(areas_deinit) area_set foreign = {0};
    LH_TRY(areas_add_all(&foreign, &samples->probes));
    LH_TRY(areas_add_all(&foreign, &samples->allocators));
    for (size_t i = 0; i < samples->mappings.count; i++)
        LH_TRY(areas_add(&foreign, samples->mappings.items[i].area));
    areas_seal(&foreign);
    return arenas->module ? glibc_chunks_list(core, arenas, &foreign, chunks) : NULL;
}

struct lh_error *inventory_take(const struct core *core, const struct samples *samples,
                                struct inventory *inventory)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct glibc_arenas arenas = {0};
    LH_TRY(glibc_arenas_find(&scratch, core, &arenas));
    LH_TRY(check_listable(core, samples, &arenas, &inventory->allocator));
    LH_AUTO(glibc_chunks_deinit) struct glibc_chunks chunks = {0};
    LH_TRY(list_chunks(core, samples, &arenas, &chunks));
    inventory->unread_bytes = chunks.unread_bytes;
    inventory->unsure_bytes = has_every_block(&samples->tables) ? 0 : chunks.unsure_bytes;
    inventory->has_left_threads = chunks.has_left_threads;
    inventory->has_unknown_heaps = arenas.is_incomplete;
    LH_TRY(merge(core, &chunks, samples, inventory));
    LH_TRY(areas_add_all(&inventory->understood, &chunks.understood));
    LH_TRY(areas_add_all(&inventory->understood, &samples->probes));
    bool is_glibc = lh_text_equal(inventory->allocator, "glibc");
    if (has_every_block(&samples->tables) && (!is_glibc || samples->allocators.count))
        LH_TRY(understand_allocators(core, samples, !is_glibc && !arenas.break_start, inventory));
    return understand_blocks(inventory);
}
