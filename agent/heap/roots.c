#include "agent/heap/roots.h"

#include <stdlib.h>

#include "agent/heap/threads.h"
#include "agent/heap/words.h"
#include "agent/probe/rendezvous.h"
#include "base/text.h"

enum { DEEPEST_RESIZE_BYTES = 16 * LH_KIB }; // of stack, from realloc's caller inwards

struct gathering {
    const struct core *core;
    const struct samples *samples;
    const struct inventory *inventory;
    const struct block_finder *finder;
    struct roots *roots;
    area_set taken; // what is no root, or is one of an earlier kind
};

static void gathering_deinit(struct gathering *gathering)
{
    areas_deinit(&gathering->taken);
}

void roots_deinit(struct roots *roots)
{
    free(roots->sources.items);
    areas_deinit(&roots->areas);
    *roots = (struct roots){0};
}

uint32_t root_rank(Lh__HeapRoot__Kind kind)
{
    return (uint32_t)kind;
}

static struct lh_error *begin_source(struct gathering *gathering, struct root_source source)
{
    source.first_area = source.end_area = gathering->roots->areas.count;
    LH_TRY_ALLOC(LH_PUSH(NULL, &gathering->roots->sources, source));
    return NULL;
}

/// To the latest source.
static struct lh_error *add_area(struct gathering *gathering, struct span area,
                                 const area_set *taken)
{
    struct roots *roots = gathering->roots;
    LH_TRY(areas_add_rest(&roots->areas, area, taken));
    roots->sources.items[roots->sources.count - 1].end_area = roots->areas.count;
    return NULL;
}

static struct lh_error *add_source(struct gathering *gathering, struct root_source source,
                                   struct span area)
{
    LH_TRY(begin_source(gathering, source));
    return add_area(gathering, area, &gathering->taken);
}

/// Most of an allocator's pointers say nothing of whether a block is in use. Those to blocks that
/// it has asked for itself do.
static struct lh_error *add_allocators_own(struct gathering *gathering,
                                           const struct core_module *module)
{
    struct word_walk walk =
        word_walk_of(gathering->core, (struct span){module->data_start, module->data_end});
    for (struct words words; word_walk_next(&walk, &words);)
        for (size_t i = 0; i < words.count; i++) {
            uint32_t block = block_finder_target(gathering->finder, words_get(words, i));
            uint32_t group =
                block == GRAPH_NONE ? block : inventory_group_of(gathering->inventory, block);
            uint64_t at = words.address + i * sizeof at;
            if (group != GRAPH_NONE && samples_come_from(gathering->samples, group, module))
                LH_TRY(add_area(gathering, (struct span){at, at + sizeof at}, &(area_set){0}));
        }
    return NULL;
}

static struct lh_error *add_module(struct gathering *gathering, const struct core_module *module)
{
    // The dynamic loader keeps its first records in the rest of its last page.
    uint64_t end = module->data_end + -module->data_end % CORE_PAGE_BYTES;
    LH_TRY(add_source(gathering,
                      (struct root_source){LH__HEAP_ROOT__KIND__GLOBAL, .module = module},
                      (struct span){module->data_start, end}));
    bool is_allocator = areas_find(&gathering->taken, module->start) &&
                        !areas_find(&gathering->samples->probes, module->start);
    return is_allocator ? add_allocators_own(gathering, module) : NULL;
}

static struct lh_error *add_globals(struct gathering *gathering)
{
    const struct core *core = gathering->core;
    for (int wants_program = 1; wants_program >= 0; wants_program--)
        for (size_t i = 0; i < core->module_count; i++)
            if (core->modules[i].is_program == wants_program)
                LH_TRY(add_module(gathering, &core->modules[i]));
    return NULL;
}

/// Whether it points into an allocator's memory, but into no block.
static bool is_unlisted(const struct gathering *gathering, uint64_t address)
{
    return areas_find(&gathering->inventory->understood, address) &&
           !areas_find(&gathering->samples->probes, address) &&
           !core_module_at(gathering->core, address) &&
           block_finder_target(gathering->finder, address) == GRAPH_NONE;
}

/// jemalloc gives each thread a cache of pairs: an address rounded down to 1 GiB, and a pointer to
/// its own table for that range. The first may fall in any block.
static struct lh_error *take_cache_keys(struct gathering *gathering, struct span variables)
{
    struct word_walk walk = word_walk_of(gathering->core, variables);
    for (struct words words; word_walk_next(&walk, &words);)
        for (size_t i = 0; i < words.count; i++) {
            uint64_t key = words_get(words, i), at = words.address + i * sizeof at;
            if (key && key % LH_GIB == 0 &&
                is_unlisted(gathering, core_word(gathering->core, at + sizeof at)))
                LH_TRY(areas_add(&gathering->taken, (struct span){at, at + sizeof at}));
        }
    return NULL;
}

static struct lh_error *add_thread_variables(struct gathering *gathering)
{
    const struct core *core = gathering->core;
    uint64_t tls_bytes = threads_tls_bytes(core);
    if (!lh_text_equal(gathering->inventory->allocator, "glibc")) {
        for (size_t i = 0; i < core->thread_count; i++)
            LH_TRY(
                take_cache_keys(gathering, thread_variables(core, &core->threads[i], tls_bytes)));
        areas_seal(&gathering->taken);
    }
    for (const struct core_thread *thread = core->threads;
         thread < core->threads + core->thread_count; thread++)
        LH_TRY(add_source(gathering,
                          (struct root_source){LH__HEAP_ROOT__KIND__THREAD_LOCAL, .thread = thread},
                          thread_variables(core, thread, tls_bytes)));
    return NULL;
}

/// From each unlisted address among the words up to the next block.
static struct lh_error *find_unlisted(const struct gathering *gathering, struct words words,
                                      area_set *unlisted)
{
    const block_list *blocks = &gathering->inventory->blocks;
    for (size_t i = 0; i < words.count; i++) {
        uint64_t address = words_get(words, i);
        if (!is_unlisted(gathering, address))
            continue;
        const struct span *around = areas_find(&gathering->inventory->understood, address);
        uint32_t next = block_finder_below(gathering->finder, address) + 1;
        uint64_t end = next < blocks->count ? blocks->items[next].start : UINT64_MAX;
        LH_TRY(areas_add(unlisted, (struct span){address, LH_MIN(end, around->end)}));
    }
    return NULL;
}

/// The probe lists neither the old nor the new block while a thread is in realloc. glibc's arenas
/// do, but for other allocators the thread's pointers to them are all that is known.
static struct lh_error *add_moving_blocks(struct gathering *gathering,
                                          const struct core_thread *thread)
{
    const struct core *core = gathering->core;
    uint8_t is_moving = 0;
    core_copy(core, thread->thread_pointer + (uint64_t)gathering->samples->tables.is_moving_offset,
              &is_moving, sizeof is_moving);
    if (!is_moving || lh_text_equal(gathering->inventory->allocator, "glibc"))
        return NULL;
    LH_AUTO(areas_deinit) area_set unlisted = {0};
    struct words words = {0, thread->registers.data, thread->registers.len / sizeof(uint64_t)};
    struct word_walk walk = word_walk_of(
        core, (struct span){thread->stack_pointer, thread->stack_pointer + DEEPEST_RESIZE_BYTES});
    do
        LH_TRY(find_unlisted(gathering, words, &unlisted));
    while (word_walk_next(&walk, &words));
    areas_seal(&unlisted);
    for (size_t i = 0; i < unlisted.count; i++)
        LH_TRY(add_area(gathering, unlisted.items[i], &(area_set){0}));
    return NULL;
}

/// In the roots so far, and in the stacks.
static struct lh_error *find_suspended(const struct gathering *gathering, area_set *tops)
{
    const struct core *core = gathering->core;
    for (size_t i = 0; i < gathering->roots->areas.count; i++)
        LH_TRY(threads_find_suspended(core, gathering->roots->areas.items[i], tops));
    for (size_t i = 0; i < core->thread_count; i++)
        LH_TRY(threads_find_suspended(core, thread_stack(core, &core->threads[i]).live, tops));
    areas_seal(tops);
    return NULL;
}

static struct lh_error *add_stacks(struct gathering *gathering, area_set *dead)
{
    const struct core *core = gathering->core;
    LH_AUTO(areas_deinit) area_set tops = {0};
    LH_TRY(find_suspended(gathering, &tops));
    for (const struct core_thread *thread = core->threads;
         thread < core->threads + core->thread_count; thread++) {
        struct thread_stack stack = thread_stack(core, thread);
        // A fiber or a signal's handler may run in a local array, above frames that are yet to go
        // on.
        const struct span *top = areas_first_in(&tops, stack.dead);
        if (top)
            stack.live.start = stack.dead.end = LH_MAX(top->start, stack.dead.start);
        struct root_source source = {LH__HEAP_ROOT__KIND__STACK, .thread = thread,
                                     .other_words = {thread->registers, thread->vector_registers}};
        LH_TRY(add_source(gathering, source, stack.live));
        LH_TRY(add_moving_blocks(gathering, thread));
        LH_TRY(areas_add(dead, stack.dead));
    }
    return NULL;
}

static struct lh_error *add_finished_threads(struct gathering *gathering, area_set *dead)
{
    LH_AUTO(areas_deinit) area_set records = {0};
    LH_TRY(threads_find_finished(gathering->core, &records, dead));
    LH_TRY(begin_source(gathering,
                        (struct root_source){.kind = LH__HEAP_ROOT__KIND__FINISHED_THREAD}));
    for (size_t i = 0; i < records.count; i++)
        LH_TRY(add_area(gathering, records.items[i], &gathering->taken));
    return NULL;
}

static int by_group(const void *a, const void *b)
{
    const struct program_mapping *first = a, *second = b;
    return first->group != second->group ? LH_COMPARE(first->group, second->group)
                                         : LH_COMPARE(first->area.start, second->area.start);
}

static struct lh_error *add_mappings(struct gathering *gathering)
{
    size_t count = gathering->samples->mappings.count;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct program_mapping *all =
        lh_arena_copy(&scratch, gathering->samples->mappings.items, count * sizeof *all);
    LH_TRY_ALLOC(all);
    lh_sort(all, count, sizeof *all, by_group);
    for (size_t i = 0; i < count; i++) {
        if (!i || all[i].group != all[i - 1].group)
            LH_TRY(begin_source(gathering, (struct root_source){LH__HEAP_ROOT__KIND__MAPPING,
                                                                .group = all[i].group}));
        LH_TRY(add_area(gathering, all[i].area, &gathering->taken));
    }
    return NULL;
}

static struct lh_error *add_unknown(struct gathering *gathering)
{
    const struct core *core = gathering->core;
    LH_TRY(begin_source(gathering, (struct root_source){.kind = LH__HEAP_ROOT__KIND__UNKNOWN}));
    for (const struct core_region *region = core->regions;
         region < core->regions + core->region_count; region++) {
        bool is_known = region->path && (core_module_at(core, region->start) ||
                                         lh_text_equal(region->path, RENDEZVOUS_LEDGER_PATH));
        if (!is_known)
            LH_TRY(
                add_area(gathering, (struct span){region->start, region->end}, &gathering->taken));
    }
    return NULL;
}

/// Keeps the sources that follow from having what those so far have, or any of `dead`.
static struct lh_error *take_all_so_far(struct gathering *gathering, const area_set *dead)
{
    LH_TRY(areas_add_all(&gathering->taken, &gathering->roots->areas));
    LH_TRY(areas_add_all(&gathering->taken, dead));
    areas_seal(&gathering->taken);
    return NULL;
}

struct lh_error *roots_find(const struct core *core, const struct samples *samples,
                            const struct inventory *inventory, const struct block_finder *finder,
                            struct roots *roots)
{
    LH_AUTO(gathering_deinit)
    struct gathering gathering = {core, samples, inventory, finder, roots, {0}};
    LH_AUTO(areas_deinit) area_set dead = {0};
    LH_TRY(areas_add_all(&gathering.taken, &inventory->understood));
    LH_TRY(add_globals(&gathering));
    LH_TRY(add_thread_variables(&gathering));
    LH_TRY(take_all_so_far(&gathering, &dead));
    LH_TRY(add_stacks(&gathering, &dead));
    LH_TRY(add_finished_threads(&gathering, &dead));
    LH_TRY(begin_source(&gathering, (struct root_source){LH__HEAP_ROOT__KIND__KERNEL,
                                                         .other_words = {core->kernel_words}}));
    LH_TRY(take_all_so_far(&gathering, &dead));
    LH_TRY(add_mappings(&gathering));
    LH_TRY(take_all_so_far(&gathering, &dead));
    return add_unknown(&gathering);
}
