#include "agent/graph/paths.h"

#include "agent/graph/arrays.h"

enum { LOOKAHEAD = 8 };

struct lh_error *paths_init(struct lh_arena *arena, const struct graph *graph, struct paths *paths)
{
    *paths = (struct paths){.graph = graph};
    LH_TRY_ALLOC(paths->origins = array_of_nones(arena, graph->node_count));
    LH_TRY_ALLOC(paths->order = ARRAY_UNSET(arena, uint32_t, graph->node_count));
    return NULL;
}

void paths_add_source(struct paths *paths, uint32_t node)
{
    paths->origins[node] = node;
    paths->order[paths->reached_count++] = node;
}

/// Following a node takes three reads, each at a place that the one before gives. Each is begun
/// some nodes early, so that many misses of the cache overlap.
static inline __attribute__((always_inline)) void fetch_ahead(const struct paths *paths,
                                                              const uint32_t *queue)
{
    const uint32_t *first_edges = paths->graph->first_edges, *targets = paths->graph->targets;
    uint32_t far = queue[3 * LOOKAHEAD], middle = queue[2 * LOOKAHEAD], near = queue[LOOKAHEAD];
    __builtin_prefetch(&first_edges[far]);
    __builtin_prefetch(&paths->origins[far]);
    __builtin_prefetch(&targets[first_edges[middle]]);
    uint32_t first = first_edges[near],
             count = LH_MIN(first_edges[near + 1] - first, (uint32_t)LOOKAHEAD);
    for (uint32_t i = 0; i < count; i++)
        __builtin_prefetch(&paths->origins[targets[first + i]]);
}

void paths_extend(struct paths *paths)
{
    const uint32_t *first_edges = paths->graph->first_edges, *targets = paths->graph->targets;
    uint32_t reached_count = paths->reached_count;
    for (uint32_t i = paths->followed_count; i < reached_count; i++) {
        if (reached_count - i > 3 * LOOKAHEAD)
            fetch_ahead(paths, paths->order + i);
        uint32_t node = paths->order[i], origin = paths->origins[node];
        for (uint32_t edge = first_edges[node], end = first_edges[node + 1]; edge < end; edge++) {
            uint32_t target = targets[edge];
            if (paths->origins[target] != GRAPH_NONE)
                continue;
            paths->origins[target] = origin;
            paths->order[reached_count++] = target;
            if (paths->parents)
                paths->parents[target] = node;
        }
    }
    paths->followed_count = paths->reached_count = reached_count;
}

struct lh_error *paths_from_roots(struct lh_arena *arena, const struct heap_graph *heap,
                                  struct paths *paths)
{
    LH_TRY(paths_init(arena, &heap->graph, paths));
    LH_TRY_ALLOC(paths->parents = ARRAY_UNSET(arena, uint32_t, heap->graph.node_count));
    for (uint32_t root = 0; root < heap->graph.root_count; root++) {
        if (root && heap->roots[root].rank != heap->roots[root - 1].rank)
            paths_extend(paths);
        paths_add_source(paths, root);
    }
    paths_extend(paths);
    return NULL;
}
