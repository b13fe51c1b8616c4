#include "agent/graph/retention.h"

#include "agent/graph/arrays.h"
#include "agent/graph/dominators.h"

enum {
    LEAST_SHARE = 1000, // a retainer has one part in so many of what is held
    HOLDER_SHARE = 8,   // a mere holder adds at most one part in so many to what it holds
};

/// Each array has an entry for each place.
struct subtrees {
    const struct heap_graph *heap;
    struct dominators tree;
    uint32_t *counts;   // of the places that it dominates, itself included
    uint64_t *bytes;    // likewise
    uint32_t *preorder; // the places, each followed by all that it dominates
    bool *chosen;
};

/// Once a place has its position, its entry of `counts` holds the next free position below it. That
/// ends as its own position plus its count.
static void arrange(struct subtrees *subtrees)
{
    const struct dominators *tree = &subtrees->tree;
    uint32_t *counts = subtrees->counts;
    for (uint32_t place = tree->place_count - 1; place; place--)
        counts[tree->parents[place]] += ++counts[place];
    uint32_t *next_free = counts;
    next_free[0] = 1;
    for (uint32_t place = 1; place < tree->place_count; place++) {
        uint32_t at = next_free[tree->parents[place]];
        next_free[tree->parents[place]] += counts[place];
        next_free[place] = at + 1;
        subtrees->preorder[at] = place;
    }
    for (uint32_t at = 1; at < tree->place_count; at++)
        counts[subtrees->preorder[at]] -= at;
}

static void sum_upwards(struct subtrees *subtrees)
{
    for (uint32_t place = subtrees->tree.place_count - 1; place; place--)
        subtrees->bytes[subtrees->tree.parents[place]] += subtrees->bytes[place];
}

static uint32_t key_of(const struct subtrees *subtrees, const uint32_t *keys, uint32_t node)
{
    return keys ? keys[node] : heap_label_of(subtrees->heap, node);
}

/// Chooses each block that has a key, unless another with the same key dominates it. With no
/// `keys`, labels serve.
static struct lh_error *choose_topmost(struct subtrees *subtrees, const uint32_t *keys,
                                       uint32_t key_count)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    uint32_t *covered_until = ARRAY_OF_ZEROS(&scratch, uint32_t, key_count);
    LH_TRY_ALLOC(covered_until);
    for (uint32_t at = 1; at < subtrees->tree.place_count; at++) {
        uint32_t place = subtrees->preorder[at], node = subtrees->tree.nodes[place];
        uint32_t key =
            node < subtrees->heap->graph.root_count ? GRAPH_NONE : key_of(subtrees, keys, node);
        subtrees->chosen[place] = key != GRAPH_NONE && at >= covered_until[key];
        if (subtrees->chosen[place])
            covered_until[key] = at + subtrees->counts[place];
    }
    return NULL;
}

static struct lh_error *weigh_groups(struct subtrees *subtrees, const uint32_t *groups,
                                     uint64_t *group_bytes)
{
    const struct heap_graph *heap = subtrees->heap;
    const struct dominators *tree = &subtrees->tree;
    sum_upwards(subtrees);
    LH_TRY(choose_topmost(subtrees, groups, heap->group_count));
    for (uint32_t place = 1; place < tree->place_count; place++)
        if (subtrees->chosen[place])
            group_bytes[key_of(subtrees, groups, tree->nodes[place])] += subtrees->bytes[place];
    return NULL;
}

static void offer(struct retention *retention, struct retainer retainer)
{
    uint32_t at = retention->retainer_count;
    if (at < RETENTION_MOST_RETAINERS)
        retention->retainer_count++;
    for (; at && retention->retainers[at - 1].bytes < retainer.bytes; at--)
        if (at < RETENTION_MOST_RETAINERS)
            retention->retainers[at] = retention->retainers[at - 1];
    if (at < RETENTION_MOST_RETAINERS)
        retention->retainers[at] = retainer;
}

static struct lh_error *find_retainers(struct subtrees *subtrees, struct retention *retention)
{
    const struct heap_graph *heap = subtrees->heap;
    const struct dominators *tree = &subtrees->tree;
    uint64_t *bytes = subtrees->bytes;
    bytes[0] = 0;
    for (uint32_t place = 1; place < tree->place_count; place++)
        bytes[place] = tree->nodes[place] < heap->graph.root_count
                           ? 0
                           : heap_bytes_of(heap, tree->nodes[place]);
    sum_upwards(subtrees);
    LH_TRY(choose_topmost(subtrees, NULL, heap->label_count));
    for (uint32_t place = 1; place < tree->place_count; place++) {
        uint32_t parent = tree->parents[place];
        if (subtrees->chosen[place] && bytes[parent] - bytes[place] <= bytes[parent] / HOLDER_SHARE)
            subtrees->chosen[parent] = false;
    }
    for (uint32_t place = 1; place < tree->place_count; place++)
        if (subtrees->chosen[place] && bytes[place] > bytes[0] / LEAST_SHARE)
            offer(retention,
                  (struct retainer){tree->nodes[place], subtrees->counts[place], bytes[place]});
    return NULL;
}

struct lh_error *retention_find(struct lh_arena *arena, const struct heap_graph *heap,
                                const uint32_t *groups, struct retention *retention)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct subtrees subtrees = {.heap = heap};
    LH_TRY(dominators_find(&scratch, &heap->graph, &subtrees.tree));
    uint32_t count = subtrees.tree.place_count;
    LH_TRY_ALLOC(subtrees.counts = ARRAY_OF_ZEROS(&scratch, uint32_t, count));
    LH_TRY_ALLOC(subtrees.bytes = ARRAY_OF_ZEROS(&scratch, uint64_t, count));
    // The lost ones go to place 0, which counts for no group.
    for (uint32_t i = 0; i < heap->member_count; i++) {
        struct graph_member member = heap_member(heap, i);
        subtrees.bytes[subtrees.tree.places[member.node]] = member.bytes;
    }
    subtrees.preorder = subtrees.tree.places; // which is not read again
    arrange(&subtrees);
    LH_TRY_ALLOC(subtrees.chosen = ARRAY_UNSET(&scratch, bool, count));
    *retention =
        (struct retention){.group_bytes = ARRAY_OF_ZEROS(arena, uint64_t, heap->group_count)};
    LH_TRY_ALLOC(retention->group_bytes);
    LH_TRY(weigh_groups(&subtrees, groups, retention->group_bytes));
    return find_retainers(&subtrees, retention);
}
