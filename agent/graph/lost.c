#include "agent/graph/lost.h"

#include "agent/graph/arrays.h"
#include "agent/graph/fold.h"

static struct lh_error *extract(struct lh_arena *arena, const struct paths *paths,
                                struct lost *lost)
{
    const struct graph *whole = &lost->heap->graph;
    uint32_t count = 0, edge_count = 0;
    LH_TRY_ALLOC(lost->blocks = array_of_nones(arena, whole->node_count));
    LH_TRY_ALLOC(lost->nodes =
                     ARRAY_OF_ZEROS(arena, uint32_t, whole->node_count - paths->reached_count));
    for (uint32_t node = whole->root_count; node < whole->node_count; node++) {
        if (paths->origins[node] != GRAPH_NONE)
            continue;
        lost->nodes[count] = node;
        lost->blocks[node] = count++;
        edge_count += whole->first_edges[node + 1] - whole->first_edges[node];
    }
    uint32_t *firsts = ARRAY_OF_ZEROS(arena, uint32_t, (size_t)count + 1);
    uint32_t *targets = ARRAY_UNSET(arena, uint32_t, edge_count);
    LH_TRY_ALLOC(firsts && targets);
    for (uint32_t block = 0, kept = 0; block < count; block++) {
        uint32_t node = lost->nodes[block];
        for (uint32_t edge = whole->first_edges[node]; edge < whole->first_edges[node + 1];
             edge++) {
            uint32_t target = lost->blocks[whole->targets[edge]];
            if (target != GRAPH_NONE && target != block)
                targets[kept++] = target;
        }
        firsts[block + 1] = kept;
    }
    lost->graph = (struct graph){.node_count = count, .first_edges = firsts, .targets = targets};
    return NULL;
}

static struct lh_error *find_owners(struct lost *lost)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const struct graph *graph = &lost->graph;
    const uint32_t *components = lost->components.numbers;
    bool *is_entered = ARRAY_OF_ZEROS(&scratch, bool, lost->components.count);
    LH_TRY_ALLOC(is_entered);
    for (uint32_t block = 0; block < graph->node_count; block++) {
        for (uint32_t edge = graph->first_edges[block]; edge < graph->first_edges[block + 1];
             edge++) {
            uint32_t target = graph->targets[edge];
            lost->has_referrer[target] = true;
            if (components[target] != components[block])
                is_entered[components[target]] = true;
        }
    }
    struct paths paths;
    LH_TRY(paths_init(&scratch, graph, &paths));
    for (uint32_t block = 0; block < graph->node_count; block++)
        if (!is_entered[components[block]])
            paths_add_source(&paths, block);
    paths_extend(&paths);
    memcpy(lost->owners, paths.origins, graph->node_count * sizeof *lost->owners);
    return NULL;
}

struct lh_error *lost_find(struct lh_arena *arena, const struct heap_graph *heap,
                           const uint32_t *groups, const struct paths *paths, struct lost *lost)
{
    *lost = (struct lost){.heap = heap, .groups = groups};
    LH_TRY(extract(arena, paths, lost));
    LH_TRY(components_find(arena, &lost->graph, &lost->components));
    uint32_t count = lost->graph.node_count;
    LH_TRY_ALLOC(lost->has_referrer = ARRAY_OF_ZEROS(arena, bool, count));
    LH_TRY_ALLOC(lost->owners = ARRAY_UNSET(arena, uint32_t, count));
    LH_TRY(find_owners(lost));
    LH_TRY_ALLOC(lost->counted_for = array_of_nones(arena, count));
    return NULL;
}

/// GRAPH_NONE if the member is held, or has nothing above it.
static uint32_t owner_of(const struct lost *lost, const struct graph_member *member)
{
    uint32_t block = lost->blocks[member->node];
    return block == GRAPH_NONE || lost->owners[block] == block ? GRAPH_NONE : lost->owners[block];
}

struct lh_error *lost_describe_group(struct lh_arena *arena, struct lost *lost,
                                     const uint32_t *members, uint32_t count,
                                     Lh__Holdings__Group *group)
{
    const struct heap_graph *heap = lost->heap;
    struct vote labels = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct graph_member *member = &heap->members[members[i]];
        uint32_t block = lost->blocks[member->node], owner = owner_of(lost, member);
        if (block != GRAPH_NONE && !lost->has_referrer[block])
            group->direct_bytes += member->bytes;
        if (owner != GRAPH_NONE)
            vote_cast(&labels, heap->labels[lost->nodes[owner]], member->bytes);
    }
    if (!labels.count)
        return NULL;
    struct step step = {.label = (uint32_t)vote_winner(&labels)};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t owner = owner_of(lost, &heap->members[members[i]]);
        if (owner == GRAPH_NONE || lost->counted_for[owner] == group->group ||
            heap->labels[lost->nodes[owner]] != step.label)
            continue;
        lost->counted_for[owner] = group->group;
        step_add(&step, lost->groups[lost->nodes[owner]], 1);
    }
    LH_TRY_ALLOC(group->owner = step_to_pb(arena, &step));
    return NULL;
}
