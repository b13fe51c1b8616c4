#include "agent/managed/managed_scan.h"

#include "agent/managed/object_graph.h"

struct legend {
    struct lh_arena *arena;
    const struct object_graph *graph;
    Lh__HeapScan *scan;
    uint32_t *labels; // of each type that has one
};

static struct lh_error *add_label(void *context, uint32_t type, uint32_t *number)
{
    const struct legend *legend = context;
    *number = legend->labels[type] = (uint32_t)legend->scan->n_labels;
    Lh__BlockLabel *label = lh_pb_new(legend->arena, &lh__block_label__descriptor);
    LH_TRY_ALLOC(label && LH_PB_ADD(legend->arena, legend->scan, labels, label));
    label->type = legend->graph->types.names.items[type];
    return NULL;
}

/// A group is never mentioned without its label.
static struct lh_error *find_label(void *context, uint32_t type, uint32_t *number)
{
    *number = ((const struct legend *)context)->labels[type];
    return NULL;
}

static struct lh_error *add_root(void *context, uint32_t index, uint32_t *number)
{
    const struct legend *legend = context;
    *number = (uint32_t)legend->scan->n_roots;
    Lh__HeapRoot *root = lh_pb_new(legend->arena, &lh__heap_root__descriptor);
    LH_TRY_ALLOC(root && LH_PB_ADD(legend->arena, legend->scan, roots, root));
    root->kind = legend->graph->roots[index].kind;
    root->field = legend->graph->roots[index].field;
    return NULL;
}

struct lh_error *managed_scan(struct lh_arena *arena, struct gc_dump *dump, uint32_t most_types,
                              Lh__HeapScan **scan)
{
    LH_AUTO(object_graph_deinit) struct object_graph graph = {0};
    LH_TRY(object_graph_make(dump, &graph));
    Lh__HeapScan *made = *scan = lh_pb_new(arena, &lh__heap_scan__descriptor);
    struct legend legend = {arena, &graph, made,
                            LH_NEW(&graph.arena, uint32_t, graph.types.names.count)};
    LH_TRY_ALLOC(made && legend.labels &&
                 (made->stacks = lh_pb_new(arena, &lh__stack_table__descriptor)));
    LH_PB_SET(made, kind, LH__KIND__MANAGED);
    made->mode = LH__MODE__EXACT;
    made->allocator = ".NET";
    made->losses_unsure = true; // all have survived a collection, even those with no known root
    LH_TRY(holdings_compute(arena, &graph.heap, most_types, &made->holdings));
    return holdings_renumber(made->holdings,
                             (struct holdings_numbering){add_label, find_label, add_root, &legend});
}
