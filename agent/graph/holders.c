#include "agent/graph/holders.h"

#include "agent/graph/arrays.h"
#include "agent/graph/fold.h"
#include "agent/graph/spans.h"
#include "base/hash.h"
#include "base/key_sort.h"

enum {
    WALKS_OF_THE_GRAPH = 4,
    SPARE_WALK = 1 << 22, // so that a small graph has all its paths whole
    FREE_WALK = 64,       // what any path may have
};

struct held_block {
    uint32_t node, root;
    uint64_t bytes;
};

/// A span while its path is being chosen.
struct draft {
    struct root_span span; // first, for span_compare_bytes
    struct vote shapes;
    uint64_t shape;
    uint32_t deepest, shallowest; // of the blocks of that shape
};

struct lh_error *holders_init(struct lh_arena *arena, const struct heap_graph *heap,
                              const uint32_t *groups, const struct paths *paths,
                              struct holders *holders)
{
    const struct graph *graph = &heap->graph;
    uint32_t *depths = ARRAY_UNSET(arena, uint32_t, graph->node_count);
    uint64_t *label_sets = ARRAY_UNSET(arena, uint64_t, graph->node_count);
    LH_TRY_ALLOC(depths && label_sets);
    uint32_t deepest = 0;
    for (uint32_t i = 0; i < paths->reached_count; i++) {
        uint32_t node = paths->order[i];
        if (node < graph->root_count) {
            label_sets[node] = depths[node] = 0;
            continue;
        }
        uint32_t parent = paths->parents[node];
        label_sets[node] = label_sets[parent] | (uint64_t)1 << heap_label_of(heap, node) % 64;
        depths[node] = depths[parent] + 1;
        deepest = LH_MAX(deepest, depths[node]);
    }
    *holders = (struct holders){
        .heap = heap,
        .groups = groups,
        .paths = paths,
        .depths = depths,
        .label_sets = label_sets,
        .walk_left = (uint64_t)WALKS_OF_THE_GRAPH * graph->node_count + SPARE_WALK,
    };
    LH_TRY_ALLOC(holders->root_spans = array_of_nones(arena, graph->root_count));
    LH_TRY_ALLOC(holders->root_bytes = ARRAY_UNSET(arena, uint64_t, graph->root_count));
    LH_TRY_ALLOC(holders->path_labels = ARRAY_UNSET(arena, uint32_t, deepest));
    LH_TRY_ALLOC(holders->path_groups =
                     groups ? ARRAY_UNSET(arena, uint32_t, deepest) : holders->path_labels);
    return NULL;
}

static bool can_walk(const struct holders *holders, uint32_t node)
{
    return holders->depths[node] <= LH_MAX(holders->walk_left, (uint64_t)FREE_WALK);
}

struct lh_error *holders_trace(struct lh_arena *arena, struct holders *holders, uint32_t node,
                               Lh__Holdings__Span *span)
{
    uint32_t depth = holders->depths[node], length = can_walk(holders, node) ? depth : FREE_WALK;
    holders->walk_left -= LH_MIN(holders->walk_left, length);
    for (uint32_t i = length; i-- > 0; node = holders->paths->parents[node]) {
        holders->path_labels[i] = heap_label_of(holders->heap, node);
        if (holders->groups)
            holders->path_groups[i] = holders->groups[node];
    }
    struct block_path path = {holders->path_labels, holders->path_groups, length, depth - length};
    return fold_path(arena, path, span);
}

/// False if it is lost.
static inline bool block_at(const struct holders *holders, struct block_set set, uint32_t index,
                            struct held_block *block)
{
    const struct heap_graph *heap = holders->heap;
    if (set.members) {
        struct graph_member member = heap_member(heap, set.members[index]);
        block->node = member.node;
        block->bytes = member.bytes;
    } else {
        block->node = heap->graph.root_count + index;
        block->bytes = heap_bytes_of(heap, block->node);
    }
    block->root = holders->paths->origins[block->node];
    return block->root != GRAPH_NONE;
}

static uint64_t key_of_root(const void *root)
{
    return *(const uint32_t *)root;
}

static int by_root(const void *a, const void *b)
{
    return LH_COMPARE(key_of_root(a), key_of_root(b));
}

/// Lists the roots that hold any of the set, in rising order, and fills their `root_bytes`.
static size_t weigh_roots(struct holders *holders, struct block_set set, uint32_t *roots)
{
    size_t count = 0;
    struct held_block block;
    for (uint32_t i = 0; i < set.count; i++) {
        if (!block_at(holders, set, i, &block))
            continue;
        if (holders->root_spans[block.root] == GRAPH_NONE) {
            holders->root_bytes[block.root] = holders->root_spans[block.root] = 0;
            roots[count++] = block.root;
        }
        holders->root_bytes[block.root] += block.bytes;
    }
    lh_sort_by_key(roots, count, sizeof *roots, key_of_root, by_root);
    return count;
}

static uint64_t shape_of(const struct holders *holders, uint32_t node)
{
    return lh_hash_add(holders->label_sets[node], heap_label_of(holders->heap, node));
}

static void choose_blocks(const struct holders *holders, struct block_set set, struct draft *drafts,
                          size_t count)
{
    struct held_block block;
    for (uint32_t i = 0; i < set.count; i++)
        if (block_at(holders, set, i, &block))
            vote_cast(&drafts[holders->root_spans[block.root]].shapes,
                      shape_of(holders, block.node), block.bytes);
    for (size_t i = 0; i < count; i++)
        drafts[i].shape = vote_winner(&drafts[i].shapes);
    for (uint32_t i = 0; i < set.count; i++) {
        if (!block_at(holders, set, i, &block))
            continue;
        struct draft *draft = &drafts[holders->root_spans[block.root]];
        if (shape_of(holders, block.node) != draft->shape)
            continue;
        if (draft->deepest == GRAPH_NONE)
            draft->deepest = draft->shallowest = block.node;
        else if (holders->depths[block.node] > holders->depths[draft->deepest])
            draft->deepest = block.node;
        else if (holders->depths[block.node] < holders->depths[draft->shallowest])
            draft->shallowest = block.node;
    }
}

static struct lh_error *make_drafts(struct lh_arena *arena, struct holders *holders,
                                    struct block_set set, size_t most, struct draft **drafts,
                                    size_t *count)
{
    uint32_t *roots =
        ARRAY_UNSET(arena, uint32_t, LH_MIN(set.count, holders->heap->graph.root_count));
    LH_TRY_ALLOC(roots);
    size_t root_count = weigh_roots(holders, set, roots);
    struct root_span *spans = LH_NEW_UNSET(arena, struct root_span, root_count);
    LH_TRY_ALLOC(spans);
    for (size_t i = 0; i < root_count; i++)
        spans[i] = (struct root_span){roots[i], roots[i], holders->root_bytes[roots[i]]};
    *count = spans_bound(holders->heap->roots, spans, root_count, most);
    LH_TRY_ALLOC(*drafts = LH_NEW_UNSET(arena, struct draft, *count));
    for (size_t i = 0, at = 0; i < *count; i++) {
        (*drafts)[i] = (struct draft){.span = spans[i], .deepest = GRAPH_NONE};
        for (; at < root_count && roots[at] <= spans[i].last_root; at++)
            holders->root_spans[roots[at]] = (uint32_t)i;
    }
    choose_blocks(holders, set, *drafts, *count);
    for (size_t i = 0; i < root_count; i++)
        holders->root_spans[roots[i]] = GRAPH_NONE;
    return NULL;
}

struct lh_error *holders_describe(struct lh_arena *arena, struct holders *holders,
                                  struct block_set set, size_t most, Lh__Holdings__Span ***spans,
                                  size_t *count)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct draft *drafts;
    LH_TRY(make_drafts(&scratch, holders, set, most, &drafts, count));
    lh_sort(drafts, *count, sizeof *drafts, span_compare_bytes);
    LH_TRY_ALLOC(*spans = LH_NEW(arena, Lh__Holdings__Span *, *count));
    for (size_t i = 0; i < *count; i++) {
        const struct draft *draft = &drafts[i];
        LH_TRY_ALLOC((*spans)[i] = span_to_pb(arena, draft->span));
        uint32_t node = can_walk(holders, draft->deepest) ? draft->deepest : draft->shallowest;
        LH_TRY(holders_trace(arena, holders, node, (*spans)[i]));
    }
    return NULL;
}
