// Lengauer and Tarjan's algorithm, in its simple form: path compression without balancing. A place
// is a number in depth-first order. Semi-NCA is shorter, but quadratic on a long list whose nodes
// are also in an array.
#include "agent/graph/dominators.h"

/// Each array has an entry for each place.
struct search {
    const struct graph *graph;
    struct dominators *tree;
    uint32_t *ancestors; // at first the depth-first parent; compression moves it up
    uint32_t *semis;     // the semidominator, or the best so far
    uint32_t *lowest;    // the place with the least semidominator from here to below the ancestor
    uint32_t *trail;     // for compression
    // Edges from later places, by target. The others need no search, and are not kept.
    uint32_t *first_sources, *sources;
};

static void number_depth_first(struct search *search)
{
    const struct graph *graph = search->graph;
    struct dominators *tree = search->tree;
    uint32_t *next_edges = search->lowest; // which is not in use yet
    uint32_t count = 1;
    for (uint32_t root = 0; root < graph->root_count; root++) {
        uint32_t place = 0, found = root;
        do {
            if (!tree->places[found]) {
                tree->places[found] = count;
                tree->nodes[count] = found;
                search->ancestors[count] = search->semis[count] = place;
                next_edges[count] = graph->first_edges[found];
                place = count++;
            }
            while (place && next_edges[place] == graph->first_edges[tree->nodes[place] + 1])
                place = search->ancestors[place];
            if (place)
                found = graph->targets[next_edges[place]++];
        } while (place);
    }
    tree->place_count = count;
}

/// Counts the edges from later places, and takes the others into `semis`.
static void count_sources(struct search *search)
{
    const struct graph *graph = search->graph;
    const uint32_t *places = search->tree->places;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        uint32_t from = places[node], end = graph->first_edges[node + 1];
        for (uint32_t edge = graph->first_edges[node]; from && edge < end; edge++) {
            uint32_t to = places[graph->targets[edge]];
            if (from > to)
                search->first_sources[to]++;
            else if (from < search->semis[to])
                search->semis[to] = from;
        }
    }
}

static struct lh_error *list_sources(struct lh_arena *arena, struct search *search)
{
    const struct graph *graph = search->graph;
    const uint32_t *places = search->tree->places;
    uint32_t count = search->tree->place_count;
    uint32_t *firsts = search->first_sources = LH_NEW(arena, uint32_t, (size_t)count + 1);
    LH_TRY_ALLOC(firsts);
    count_sources(search);
    for (uint32_t place = 0; place < count; place++)
        firsts[place + 1] += firsts[place];
    LH_TRY_ALLOC(search->sources = LH_NEW_UNSET(arena, uint32_t, firsts[count]));
    for (uint32_t node = 0; firsts[count] && node < graph->node_count; node++) {
        uint32_t from = places[node], end = graph->first_edges[node + 1];
        for (uint32_t edge = graph->first_edges[node]; from && edge < end; edge++) {
            uint32_t to = places[graph->targets[edge]];
            if (from > to)
                search->sources[--firsts[to]] = from;
        }
    }
    return NULL;
}

/// Of `place` and its ancestors that come after `limit`, the one with the least semidominator.
static uint32_t lowest_above(struct search *search, uint32_t place, uint32_t limit)
{
    uint32_t *ancestors = search->ancestors, *lowest = search->lowest;
    uint32_t length = 0;
    for (; ancestors[place] > limit; place = ancestors[place])
        search->trail[length++] = place;
    uint32_t top = ancestors[place], best = lowest[place];
    while (length) {
        place = search->trail[--length];
        if (search->semis[lowest[place]] < search->semis[best])
            best = lowest[place];
        lowest[place] = best;
        ancestors[place] = top;
    }
    return best;
}

/// A place's entry of `parents` has three uses in turn. It begins the list of the places whose
/// semidominator it is, then links it into its own semidominator's list, and then has the answer.
static void find_parents(struct search *search)
{
    uint32_t *parents = search->tree->parents, *semis = search->semis;
    uint32_t count = search->tree->place_count;
    for (uint32_t place = count - 1;; place--) {
        for (uint32_t waiting = parents[place], next; waiting; waiting = next) {
            next = parents[waiting];
            uint32_t lowest = lowest_above(search, waiting, place);
            parents[waiting] = semis[lowest] < place ? lowest : place;
        }
        if (!place)
            break;
        uint32_t semi = semis[place];
        for (uint32_t i = search->first_sources[place]; i < search->first_sources[place + 1]; i++) {
            uint32_t lowest = lowest_above(search, search->sources[i], place);
            semi = LH_MIN(semi, semis[lowest]);
        }
        semis[place] = semi;
        search->lowest[place] = place;
        parents[place] = parents[semi];
        parents[semi] = place;
    }
    parents[0] = 0;
    for (uint32_t place = 1; place < count; place++)
        if (parents[place] != semis[place])
            parents[place] = parents[parents[place]];
}

struct lh_error *dominators_find(struct lh_arena *arena, const struct graph *graph,
                                 struct dominators *tree)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct search search = {.graph = graph, .tree = tree};
    size_t most = (size_t)graph->node_count + 1;
    LH_TRY_ALLOC(tree->places = LH_NEW(arena, uint32_t, graph->node_count));
    LH_TRY_ALLOC(tree->nodes = LH_NEW_UNSET(arena, uint32_t, most));
    LH_TRY_ALLOC(search.ancestors = LH_NEW_UNSET(&scratch, uint32_t, most));
    LH_TRY_ALLOC(search.semis = LH_NEW_UNSET(&scratch, uint32_t, most));
    LH_TRY_ALLOC(search.lowest = LH_NEW_UNSET(&scratch, uint32_t, most));
    LH_TRY_ALLOC(search.trail = LH_NEW_UNSET(&scratch, uint32_t, most));
    number_depth_first(&search);
    LH_TRY(list_sources(&scratch, &search));
    LH_TRY_ALLOC(tree->parents = LH_NEW(arena, uint32_t, tree->place_count));
    find_parents(&search);
    return NULL;
}
