#include "agent/graph/cycles.h"

#include "agent/graph/arrays.h"
#include "agent/graph/buckets.h"
#include "agent/graph/fold.h"
#include "base/hash.h"
#include "base/map.h"

enum { MOST_KINDS = 32, MOST_MEMBERS = 8 };

static struct lh_error *find_kinds(struct lh_arena *arena, struct cycles *cycles)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_AUTO(lh_map_deinit) struct lh_map by_labels = {0};
    const struct lost *lost = cycles->lost;
    struct buckets blocks;
    LH_TRY(buckets_sort(&scratch, lost->components.numbers, lost->graph.node_count,
                        lost->components.count, &blocks));
    uint32_t *last_seen_in = array_of_nones(&scratch, lost->heap->label_count);
    LH_TRY_ALLOC(last_seen_in);
    for (uint32_t component = 0; component < lost->components.count; component++) {
        uint32_t start = blocks.starts[component], end = blocks.starts[component + 1];
        if (end - start < 2)
            continue;
        uint64_t label_set = 0, bytes = 0;
        for (uint32_t i = start; i < end; i++) {
            uint32_t node = lost->nodes[blocks.indexes[i]], label = lost->heap->labels[node];
            bytes += lost->heap->bytes[node];
            if (last_seen_in[label] != component)
                label_set += lh_hash_add(0, label);
            last_seen_in[label] = component;
        }
        struct lh_map_entry *entry = lh_map_insert(&by_labels, label_set);
        LH_TRY_ALLOC(entry);
        if (by_labels.count > cycles->kinds.count) {
            entry->number = cycles->kinds.count;
            LH_TRY_ALLOC(
                LH_PUSH(arena, &cycles->kinds, (struct cycle_kind){.number = entry->number}));
        }
        cycles->kinds.items[entry->number].count++;
        cycles->kinds.items[entry->number].bytes += bytes;
        for (uint32_t i = start; i < end; i++)
            cycles->block_kinds[blocks.indexes[i]] = (uint32_t)entry->number;
    }
    return NULL;
}

static struct lh_error *weigh_kept(struct cycles *cycles)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const struct lost *lost = cycles->lost;
    struct paths paths;
    LH_TRY(paths_init(&scratch, &lost->graph, &paths));
    for (uint32_t block = 0; block < lost->graph.node_count; block++)
        if (cycles->block_kinds[block] != GRAPH_NONE)
            paths_add_source(&paths, block);
    paths_extend(&paths);
    for (uint32_t block = 0; block < lost->graph.node_count; block++) {
        uint32_t origin = paths.origins[block];
        if (origin != GRAPH_NONE && origin != block)
            cycles->kinds.items[cycles->block_kinds[origin]].kept_bytes +=
                lost->heap->bytes[lost->nodes[block]];
    }
    return NULL;
}

struct lh_error *cycles_find(struct lh_arena *arena, const struct lost *lost, struct cycles *cycles)
{
    *cycles = (struct cycles){.lost = lost};
    LH_TRY_ALLOC(cycles->block_kinds = array_of_nones(arena, lost->graph.node_count));
    LH_TRY(find_kinds(arena, cycles));
    return cycles->kinds.count ? weigh_kept(cycles) : NULL;
}

void cycles_describe_group(const struct cycles *cycles, const uint32_t *members, uint32_t count,
                           Lh__Holdings__Group *group)
{
    struct vote kinds = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct graph_member *member = &cycles->lost->heap->members[members[i]];
        uint32_t block = cycles->lost->blocks[member->node];
        if (block == GRAPH_NONE || cycles->block_kinds[block] == GRAPH_NONE)
            continue;
        group->cycle_bytes += member->bytes;
        vote_cast(&kinds, cycles->block_kinds[block], member->bytes);
    }
    if (kinds.count)
        LH_PB_SET(group, cycle, (uint32_t)vote_winner(&kinds));
}

/// The blocks of one kind of cycle that have one label and one group.
struct like_blocks {
    uint32_t label, group;
    uint64_t count;
};

static int by_count(const void *a, const void *b)
{
    const struct like_blocks *left = a, *right = b;
    return LH_COMPARE(right->count, left->count)
               ?: LH_COMPARE(left->label, right->label) ?: LH_COMPARE(left->group, right->group);
}

/// By label; then those that have no group, and then the commonest.
static int by_label(const void *a, const void *b)
{
    const struct like_blocks *left = a, *right = b;
    return LH_COMPARE(left->label, right->label)
               ?: (right->group == GRAPH_NONE) - (left->group == GRAPH_NONE) ?: by_count(a, b);
}

/// Where blocks are sampled, those that have no group count for the commonest of their label.
static size_t adopt_groupless(struct like_blocks *likes, size_t count)
{
    lh_sort(likes, count, sizeof *likes, by_label);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (likes[i].group == GRAPH_NONE && i + 1 < count && likes[i + 1].label == likes[i].label)
            likes[i + 1].count += likes[i].count;
        else
            likes[kept++] = likes[i];
    }
    return kept;
}

static struct lh_error *describe_members(struct lh_arena *arena, const struct lost *lost,
                                         const uint32_t *blocks, uint32_t block_count,
                                         Lh__Holdings__Cycle *cycle)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_AUTO(lh_map_deinit) struct lh_map counts = {0};
    struct lh_map_entry *entry = NULL;
    for (uint32_t i = 0; i < block_count; i++) {
        uint32_t node = lost->nodes[blocks[i]];
        uint64_t key = (uint64_t)lost->heap->labels[node] << 32 | lost->groups[node];
        if (!entry || entry->key != key)
            LH_TRY_ALLOC(entry = lh_map_insert(&counts, key));
        entry->number++;
    }
    struct like_blocks *likes = LH_NEW(&scratch, struct like_blocks, counts.count);
    LH_TRY_ALLOC(likes);
    size_t count = 0;
    for (size_t cursor = 0; (entry = lh_map_next(&counts, &cursor));)
        likes[count++] =
            (struct like_blocks){entry->key >> 32, (uint32_t)entry->key, entry->number};
    count = adopt_groupless(likes, count);
    lh_sort(likes, count, sizeof *likes, by_count);
    for (size_t i = 0; i < count && i < MOST_MEMBERS; i++) {
        struct step step = {.label = likes[i].label};
        step_add(&step, likes[i].group, likes[i].count);
        Lh__Holdings__Step *member = step_to_pb(arena, &step);
        LH_TRY_ALLOC(member && LH_PB_ADD(arena, cycle, members, member));
    }
    return NULL;
}

static int by_weight(const void *a, const void *b)
{
    const struct cycle_kind *left = a, *right = b;
    return LH_COMPARE(right->bytes + right->kept_bytes, left->bytes + left->kept_bytes)
               ?: LH_COMPARE(left->number, right->number);
}

struct lh_error *cycles_describe(struct lh_arena *arena, const struct cycles *cycles,
                                 Lh__Holdings *holdings)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    uint32_t count = (uint32_t)cycles->kinds.count;
    struct buckets blocks;
    LH_TRY(buckets_sort(&scratch, cycles->block_kinds, cycles->lost->graph.node_count, count,
                        &blocks));
    struct cycle_kind *kinds = lh_arena_copy(&scratch, cycles->kinds.items, count * sizeof *kinds);
    bool *is_wanted = ARRAY_OF_ZEROS(&scratch, bool, count);
    uint32_t *indexes = ARRAY_OF_ZEROS(&scratch, uint32_t, count);
    LH_TRY_ALLOC(kinds && is_wanted && indexes);
    lh_sort(kinds, count, sizeof *kinds, by_weight);
    for (size_t i = 0; i < holdings->n_groups; i++)
        if (holdings->groups[i]->has_cycle)
            is_wanted[holdings->groups[i]->cycle] = true;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = kinds[i].number, start = blocks.starts[number];
        if (i >= MOST_KINDS && !is_wanted[number])
            continue;
        indexes[number] = (uint32_t)holdings->n_cycles;
        Lh__Holdings__Cycle *cycle = lh_pb_new(arena, &lh__holdings__cycle__descriptor);
        LH_TRY_ALLOC(cycle && LH_PB_ADD(arena, holdings, cycles, cycle));
        cycle->count = kinds[i].count;
        cycle->bytes = kinds[i].bytes;
        cycle->kept_bytes = kinds[i].kept_bytes;
        LH_TRY(describe_members(arena, cycles->lost, blocks.indexes + start,
                                blocks.starts[number + 1] - start, cycle));
    }
    for (size_t i = 0; i < holdings->n_groups; i++)
        if (holdings->groups[i]->has_cycle)
            holdings->groups[i]->cycle = indexes[holdings->groups[i]->cycle];
    return NULL;
}
