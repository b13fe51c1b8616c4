#include "agent/heap/links.h"

#include <stdlib.h>

#include "agent/heap/stdio_buffers.h"
#include "agent/heap/words.h"

enum { MOST_ROOTS = INT32_MAX - 1 };

void links_deinit(struct links *links)
{
    free(links->roots.items);
    free(links->first_edges.items);
    free(links->targets.items);
    *links = (struct links){0};
}

static struct lh_error *begin_node(struct links *links)
{
    if (links->targets.count >= GRAPH_NONE)
        return lh_error_new(LH_LIMIT, "it has more than %u pointers", GRAPH_NONE - 1);
    LH_TRY_ALLOC(LH_PUSH(NULL, &links->first_edges, (uint32_t)links->targets.count));
    return NULL;
}

static struct lh_error *begin_root(struct links *links, struct root_node root)
{
    if (links->roots.count == MOST_ROOTS)
        return lh_error_new(LH_LIMIT, "it has more than %d roots", MOST_ROOTS);
    LH_TRY_ALLOC(LH_PUSH(NULL, &links->roots, root));
    return begin_node(links);
}

/// To the latest node. Until all roots are known, a target is the index of a block.
static struct lh_error *add_edges(struct links *links, const struct block_finder *finder,
                                  struct words words, uint32_t own_block)
{
    uint32_t last = own_block;
    for (size_t i = 0; i < words.count; i++) {
        uint32_t target = block_finder_target(finder, words_get(words, i));
        if (target == GRAPH_NONE || target == last || target == own_block)
            continue;
        LH_TRY_ALLOC(LH_PUSH(NULL, &links->targets, target));
        last = target;
    }
    return NULL;
}

static struct lh_error *add_globals(struct links *links, const struct block_finder *finder,
                                    const struct root_source *source, struct words words)
{
    for (size_t i = 0; i < words.count; i++) {
        uint32_t target = block_finder_target(finder, words_get(words, i));
        if (target == GRAPH_NONE)
            continue;
        LH_TRY(begin_root(links, (struct root_node){source, words.address + i * sizeof(uint64_t)}));
        LH_TRY_ALLOC(LH_PUSH(NULL, &links->targets, target));
    }
    return NULL;
}

/// A compiler that runs in the process puts addresses into instructions, at any byte.
static struct lh_error *add_operands(const struct core *core, struct links *links,
                                     const struct block_finder *finder, struct words words)
{
    const struct core_region *region = core_region_at(core, words.address);
    if (!region || !region->is_code || !words.count)
        return NULL;
    for (size_t shift = 1; shift < sizeof(uint64_t); shift++)
        LH_TRY(add_edges(links, finder, (struct words){0, words.data + shift, words.count - 1},
                         GRAPH_NONE));
    return NULL;
}

static struct lh_error *add_source(const struct core *core, const struct roots *roots,
                                   const struct root_source *source,
                                   const struct block_finder *finder, struct links *links)
{
    bool is_global = source->kind == LH__HEAP_ROOT__KIND__GLOBAL;
    if (!is_global)
        LH_TRY(begin_root(links, (struct root_node){.source = source}));
    for (size_t i = 0; i < LH_COUNT(source->other_words); i++) {
        struct lh_bytes other = source->other_words[i];
        LH_TRY(add_edges(links, finder, (struct words){0, other.data, other.len / sizeof(uint64_t)},
                         GRAPH_NONE));
    }
    for (size_t i = source->first_area; i < source->end_area; i++) {
        struct word_walk walk = word_walk_of(core, roots->areas.items[i]);
        for (struct words words; word_walk_next(&walk, &words);) {
            LH_TRY(is_global ? add_globals(links, finder, source, words)
                             : add_edges(links, finder, words, GRAPH_NONE));
            if (source->kind >= LH__HEAP_ROOT__KIND__MAPPING)
                LH_TRY(add_operands(core, links, finder, words));
        }
    }
    return NULL;
}

struct lh_error *links_find(const struct core *core, const struct roots *roots,
                            const block_list *blocks, const struct block_finder *finder,
                            struct links *links)
{
    for (size_t i = 0; i < roots->sources.count; i++)
        LH_TRY(add_source(core, roots, &roots->sources.items[i], finder, links));
    LH_TRY_ALLOC(LH_RESERVE(NULL, &links->first_edges, blocks->count + 1));
    LH_AUTO(lh_map_deinit) struct lh_map buffers = {0};
    LH_TRY(stdio_buffers_find(core, finder, &buffers));
    struct word_walk walk = word_walk_of(core, (struct span){0});
    for (uint32_t i = 0; i < blocks->count; i++) {
        struct block block = blocks->items[i];
        LH_TRY(begin_node(links));
        if (lh_map_find(&buffers, i))
            continue;
        word_walk_move(&walk,
                       (struct span){block.start, block.start + block.bytes + block.slack_bytes});
        for (struct words words; word_walk_next(&walk, &words);)
            LH_TRY(add_edges(links, finder, words, i));
    }
    for (size_t i = 0; i < links->targets.count; i++)
        links->targets.items[i] += (uint32_t)links->roots.count;
    return begin_node(links);
}
