// Tarjan's algorithm. A node is open from its visit until its component is complete, and its
// position among the open nodes serves as its index.
#include "agent/graph/components.h"

#include "agent/graph/arrays.h"

struct visit {
    uint32_t position, next_edge;
    uint32_t lowest; // the least position that it is known to lead to
};

struct search {
    const struct graph *graph;
    struct components *components;
    uint32_t *positions; // of each node; GRAPH_NONE until it is visited, and CLOSED in the end
    uint32_t *open;
    struct visit *visits;
    uint32_t open_count, depth;
};

#define CLOSED (GRAPH_NONE - 1) // beyond any position, so it lowers none

static void enter(struct search *search, uint32_t node)
{
    uint32_t position = search->positions[node] = search->open_count++;
    search->open[position] = node;
    search->visits[search->depth++] =
        (struct visit){position, search->graph->first_edges[node], position};
}

static void leave(struct search *search)
{
    const struct visit *visit = &search->visits[--search->depth];
    if (visit->lowest < visit->position) {
        struct visit *caller = &search->visits[search->depth - 1];
        caller->lowest = LH_MIN(caller->lowest, visit->lowest);
        return;
    }
    while (search->open_count > visit->position) {
        uint32_t node = search->open[--search->open_count];
        search->positions[node] = CLOSED;
        search->components->numbers[node] = search->components->count;
    }
    search->components->count++;
}

static void search_from(struct search *search, uint32_t start)
{
    enter(search, start);
    while (search->depth) {
        struct visit *visit = &search->visits[search->depth - 1];
        if (visit->next_edge == search->graph->first_edges[search->open[visit->position] + 1]) {
            leave(search);
            continue;
        }
        uint32_t target = search->graph->targets[visit->next_edge++];
        if (search->positions[target] == GRAPH_NONE)
            enter(search, target);
        else
            visit->lowest = LH_MIN(visit->lowest, search->positions[target]);
    }
}

struct lh_error *components_find(struct lh_arena *arena, const struct graph *graph,
                                 struct components *components)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct search search = {.graph = graph, .components = components};
    *components = (struct components){.numbers = ARRAY_UNSET(arena, uint32_t, graph->node_count)};
    LH_TRY_ALLOC(components->numbers);
    LH_TRY_ALLOC(search.positions = array_of_nones(&scratch, graph->node_count));
    LH_TRY_ALLOC(search.open = ARRAY_UNSET(&scratch, uint32_t, graph->node_count));
    LH_TRY_ALLOC(search.visits = ARRAY_UNSET(&scratch, struct visit, graph->node_count));
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (search.positions[node] == GRAPH_NONE)
            search_from(&search, node);
    return NULL;
}
