#include "tests/agent/graph/naive.h"

#include "agent/graph/arrays.h"

/// Relaxes every edge until nothing changes, as if `deleted` were not there.
static void relax(const struct graph *graph, uint32_t deleted, uint32_t *distances)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t node = 0; node < graph->node_count; node++) {
            if (node == deleted || distances[node] == GRAPH_NONE)
                continue;
            for (uint32_t e = graph->first_edges[node]; e < graph->first_edges[node + 1]; e++) {
                if (distances[node] + 1 < distances[graph->targets[e]]) {
                    distances[graph->targets[e]] = distances[node] + 1;
                    changed = true;
                }
            }
        }
    }
}

static uint32_t *distances_from_roots(struct lh_arena *arena, const struct graph *graph,
                                      uint32_t deleted)
{
    uint32_t *distances = array_of_nones(arena, graph->node_count);
    for (uint32_t root = 0; root < graph->root_count; root++)
        distances[root] = 0;
    relax(graph, deleted, distances);
    return distances;
}

struct naive naive_of(struct lh_arena *arena, const struct heap_graph *heap)
{
    const struct graph *graph = &heap->graph;
    uint32_t count = graph->node_count;
    struct naive naive = {heap, LH_NEW(arena, uint32_t *, count), LH_NEW(arena, bool *, count),
                          LH_NEW(arena, bool, count),
                          LH_NEW(arena, const struct graph_member *, count)};
    const uint32_t *whole = distances_from_roots(arena, graph, GRAPH_NONE);
    for (uint32_t node = 0; node < count; node++) {
        naive.is_held[node] = whole[node] != GRAPH_NONE;
        naive.distances[node] = array_of_nones(arena, count);
        naive.distances[node][node] = 0;
        relax(graph, GRAPH_NONE, naive.distances[node]);
        const uint32_t *without = distances_from_roots(arena, graph, node);
        naive.dominates[node] = LH_NEW(arena, bool, count);
        for (uint32_t below = 0; below < count; below++)
            naive.dominates[node][below] =
                whole[below] != GRAPH_NONE && (below == node || without[below] == GRAPH_NONE);
    }
    for (uint32_t i = 0; i < heap->member_count; i++)
        naive.members[heap->members[i].node] = &heap->members[i];
    return naive;
}

bool naive_reaches(const struct naive *naive, uint32_t from, uint32_t to)
{
    return naive->distances[from][to] != GRAPH_NONE;
}

bool naive_same_component(const struct naive *naive, uint32_t a, uint32_t b)
{
    return naive_reaches(naive, a, b) && naive_reaches(naive, b, a);
}

bool naive_in_lost_cycle(const struct naive *naive, uint32_t node)
{
    for (uint32_t other = 0; !naive->is_held[node] && other < naive->heap->graph.node_count;
         other++)
        if (other != node && naive_same_component(naive, node, other))
            return true;
    return false;
}

bool naive_has_edge(const struct naive *naive, uint32_t from, uint32_t to)
{
    return naive->distances[from][to] == 1;
}
