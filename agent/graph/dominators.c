// Lengauer and Tarjan's algorithm, in its simple form: path compression without balancing. A place
// is a number in depth-first order. Semi-NCA is shorter, but quadratic on a long list whose nodes
// are also in an array.
#include "agent/graph/dominators.h"

#include "agent/graph/arrays.h"

enum { LOOKAHEAD = 16 };

/// What is read together is kept together: on a large graph, the time goes to misses of the cache.
struct link {
    uint32_t ancestor; // at first the depth-first parent; compression moves it up
    union {
        struct { // while the places are numbered
            uint32_t next_edge, end_edge;
        };
        struct { // the least semidominator from here to below the ancestor, and whose it is;
                 // until its place has its turn, the best semidominator so far
            uint32_t least_semi, lowest;
        };
    };
};

/// Each array has an entry for each place.
struct search {
    const struct graph *graph;
    struct dominators *tree;
    struct link *links;
    bool *is_deferred; // its dominator is that of the place in `parents`
    // Edges from later places, by target. The others need no search, and are not kept.
    uint32_t *first_sources, *sources;
};

static uint32_t enter(struct search *search, uint32_t node, uint32_t parent)
{
    const struct graph *graph = search->graph;
    struct dominators *tree = search->tree;
    uint32_t place = tree->places[node] = tree->place_count++;
    uint32_t first = graph->first_edges[node], end = graph->first_edges[node + 1];
    search->links[place] = (struct link){.ancestor = parent, .next_edge = first, .end_edge = end};
    for (uint32_t edge = first; edge < end && edge - first < LOOKAHEAD; edge++) {
        __builtin_prefetch(&tree->places[graph->targets[edge]]);
        __builtin_prefetch(&graph->first_edges[graph->targets[edge]]);
    }
    return place;
}

static void number_depth_first(struct search *search)
{
    search->tree->place_count = 1;
    for (uint32_t root = 0; root < search->graph->root_count; root++) {
        for (uint32_t place = enter(search, root, 0); place;) {
            struct link *link = &search->links[place];
            if (link->next_edge == link->end_edge) {
                place = link->ancestor;
                continue;
            }
            uint32_t target = search->graph->targets[link->next_edge++];
            if (!search->tree->places[target])
                place = enter(search, target, place);
        }
    }
    search->links[0] = (struct link){0};
    for (uint32_t place = 1; place < search->tree->place_count; place++)
        search->links[place].least_semi = search->links[place].ancestor;
}

/// Counts the edges from later places, and takes the others into `least_semi`.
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
            else if (from < search->links[to].least_semi)
                search->links[to].least_semi = from;
        }
    }
}

static struct lh_error *list_sources(struct lh_arena *arena, struct search *search)
{
    const struct graph *graph = search->graph;
    const uint32_t *places = search->tree->places;
    uint32_t count = search->tree->place_count;
    uint32_t *firsts = search->first_sources = ARRAY_OF_ZEROS(arena, uint32_t, (size_t)count + 1);
    LH_TRY_ALLOC(firsts);
    count_sources(search);
    for (uint32_t place = 0; place < count; place++)
        firsts[place + 1] += firsts[place];
    LH_TRY_ALLOC(search->sources = ARRAY_UNSET(arena, uint32_t, firsts[count]));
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

/// Compresses the path from `place` through its ancestors that come after `limit`. Its link then
/// speaks for them all.
static const struct link *compress(struct search *search, uint32_t place, uint32_t limit)
{
    struct link *links = search->links;
    // On the way up each link is turned to lead back down, which saves a stack as deep as the
    // graph.
    uint32_t below = 0, top = place;
    while (links[top].ancestor > limit) {
        uint32_t next = links[top].ancestor;
        links[top].ancestor = below;
        below = top;
        top = next;
    }
    struct link above = links[top];
    while (below) {
        struct link *link = &links[below];
        below = link->ancestor;
        if (link->least_semi < above.least_semi) {
            above.least_semi = link->least_semi;
            above.lowest = link->lowest;
        }
        *link = above;
    }
    return &links[place];
}

static uint32_t find_semi(struct search *search, uint32_t place)
{
    uint32_t semi = search->links[place].least_semi;
    for (uint32_t i = search->first_sources[place + 1]; i-- > search->first_sources[place];) {
        if (i >= 2 * LOOKAHEAD) {
            const struct link *soon = &search->links[search->sources[i - LOOKAHEAD]];
            __builtin_prefetch(&search->links[search->sources[i - 2 * LOOKAHEAD]]);
            __builtin_prefetch(&search->links[soon->ancestor]);
        }
        const struct link *link = compress(search, search->sources[i], place);
        semi = LH_MIN(semi, link->least_semi);
    }
    return semi;
}

/// A place's entry of `parents` has three uses in turn. It begins the list of the places whose
/// semidominator it is, then links it into its own semidominator's list, and then has the answer.
static void find_parents(struct search *search)
{
    uint32_t *parents = search->tree->parents;
    uint32_t count = search->tree->place_count;
    for (uint32_t place = count - 1;; place--) {
        for (uint32_t waiting = parents[place], next; waiting; waiting = next) {
            next = parents[waiting];
            const struct link *link = compress(search, waiting, place);
            search->is_deferred[waiting] = link->least_semi < place;
            parents[waiting] = search->is_deferred[waiting] ? link->lowest : place;
        }
        if (!place)
            break;
        uint32_t semi = find_semi(search, place);
        search->links[place].least_semi = semi;
        search->links[place].lowest = place;
        parents[place] = parents[semi];
        parents[semi] = place;
    }
    parents[0] = 0;
    for (uint32_t place = 1; place < count; place++)
        if (search->is_deferred[place])
            parents[place] = parents[parents[place]];
}

struct lh_error *dominators_find(struct lh_arena *arena, const struct graph *graph,
                                 struct dominators *tree)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct search search = {.graph = graph, .tree = tree};
    size_t most = (size_t)graph->node_count + 1;
    LH_TRY_ALLOC(tree->places = ARRAY_OF_ZEROS(arena, uint32_t, most));
    LH_TRY_ALLOC(search.links = ARRAY_UNSET(&scratch, struct link, most));
    LH_TRY_ALLOC(search.is_deferred = ARRAY_UNSET(&scratch, bool, most));
    number_depth_first(&search);
    LH_TRY(list_sources(&scratch, &search));
    LH_TRY_ALLOC(tree->parents = ARRAY_OF_ZEROS(arena, uint32_t, tree->place_count));
    find_parents(&search);
    lh_arena_deinit(&scratch);
    LH_TRY_ALLOC(tree->nodes = ARRAY_UNSET(arena, uint32_t, tree->place_count));
    for (uint32_t node = 0; node < graph->node_count; node++)
        tree->nodes[tree->places[node]] = node;
    return NULL;
}
