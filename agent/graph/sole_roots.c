#include "agent/graph/sole_roots.h"

#include "agent/graph/arrays.h"
#include "agent/graph/paths.h"
#include "agent/graph/spans.h"
#include "base/map.h"

struct sums {
    uint64_t *by_root;     // of blocks that one root reaches
    struct lh_map by_ends; // of the others, by the first root and the last
};

/// Gives each node the first root that reaches it, when they are taken one by one.
static struct lh_error *sweep(struct lh_arena *arena, const struct graph *graph, bool falling,
                              const uint32_t **roots)
{
    struct paths paths;
    LH_TRY(paths_init(arena, graph, &paths));
    for (uint32_t i = 0; i < graph->root_count; i++) {
        paths_add_source(&paths, falling ? graph->root_count - 1 - i : i);
        paths_extend(&paths);
    }
    *roots = paths.origins;
    return NULL;
}

static struct lh_error *add_blocks(const struct heap_graph *heap, struct sums *sums)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const uint32_t *least, *greatest;
    LH_TRY(sweep(&scratch, &heap->graph, false, &least));
    LH_TRY(sweep(&scratch, &heap->graph, true, &greatest));
    struct lh_map_entry *entry = NULL;
    for (uint32_t node = heap->graph.root_count; node < heap->graph.node_count; node++) {
        uint32_t first = least[node], last = greatest[node];
        uint64_t bytes = heap_bytes_of(heap, node);
        if (first == GRAPH_NONE || !bytes)
            continue;
        if (first == last) {
            sums->by_root[first] += bytes;
        } else if (heap->roots[first].family == heap->roots[last].family) {
            uint64_t key = (uint64_t)first << 32 | last;
            if (!entry || entry->key != key)
                LH_TRY_ALLOC(entry = lh_map_insert(&sums->by_ends, key));
            entry->number += bytes;
        }
    }
    return NULL;
}

/// In the order of their places.
static size_t list_spans(const struct sums *sums, uint32_t root_count, struct root_span *spans)
{
    size_t count = 0, cursor = 0;
    for (uint32_t root = 0; root < root_count; root++)
        if (sums->by_root[root])
            spans[count++] = (struct root_span){root, root, sums->by_root[root]};
    struct root_span *wide = spans + count;
    for (const struct lh_map_entry *entry; (entry = lh_map_next(&sums->by_ends, &cursor));)
        spans[count++] = (struct root_span){entry->key >> 32, (uint32_t)entry->key, entry->number};
    lh_sort(wide, sums->by_ends.count, sizeof *wide, span_compare_places);
    return count;
}

static void sums_deinit(struct sums *sums)
{
    lh_map_deinit(&sums->by_ends);
}

struct lh_error *sole_roots_describe(struct lh_arena *arena, const struct heap_graph *heap,
                                     Lh__Holdings *holdings)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    uint32_t root_count = heap->graph.root_count;
    LH_AUTO(sums_deinit)
    struct sums sums = {.by_root = ARRAY_OF_ZEROS(&scratch, uint64_t, root_count)};
    LH_TRY_ALLOC(sums.by_root);
    LH_TRY(add_blocks(heap, &sums));
    struct root_span *spans =
        LH_NEW_UNSET(&scratch, struct root_span, root_count + sums.by_ends.count);
    LH_TRY_ALLOC(spans);
    size_t count =
        spans_bound(heap->roots, spans, list_spans(&sums, root_count, spans), SPANS_MOST);
    lh_sort(spans, count, sizeof *spans, span_compare_bytes);
    for (size_t i = 0; i < count; i++) {
        Lh__Holdings__Span *span = span_to_pb(arena, spans[i]);
        LH_TRY_ALLOC(span && LH_PB_ADD(arena, holdings, retained, span));
    }
    return NULL;
}
