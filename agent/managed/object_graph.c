#include "agent/managed/object_graph.h"

#include "agent/graph/arrays.h"
#include "agent/managed/addresses.h"

/// After the statics, whose names tell the most. A path begins at the first kind that reaches it.
static const Lh__HeapRoot__Kind other_kinds[] = {
    LH__HEAP_ROOT__KIND__STACK, LH__HEAP_ROOT__KIND__HANDLE, LH__HEAP_ROOT__KIND__PINNED_HANDLE,
    LH__HEAP_ROOT__KIND__FINALIZER_QUEUE};

/// An edge that is no reference in an object.
struct link {
    uint32_t from, to;
};

struct building {
    struct gc_dump *dump;
    struct object_graph *graph;
    uint32_t root_count;
    LH_VECTOR(struct link) links; // on the heap
    /// The runtime keeps statics in arrays that handles hold. Those references are the statics
    /// themselves, and if they counted again no static would retain anything. By their two nodes,
    /// how many are to be left out.
    struct lh_map slots, slot_arrays;
};

void object_graph_deinit(struct object_graph *graph)
{
    lh_arena_deinit(&graph->arena);
    lh_arena_deinit(&graph->edges_arena);
}

static void building_deinit(struct building *building)
{
    free(building->links.items);
    lh_map_deinit(&building->slots);
    lh_map_deinit(&building->slot_arrays);
}

static uint64_t key_of(uint32_t from, uint32_t to)
{
    return (uint64_t)from << 32 | to;
}

static int by_nodes(const void *left, const void *right)
{
    const struct link *a = left, *b = right;
    return LH_COMPARE(key_of(a->from, a->to), key_of(b->from, b->to));
}

static struct lh_error *list_roots(struct building *building)
{
    const struct gc_dump *dump = building->dump;
    struct object_graph *graph = building->graph;
    uint32_t statics = 0;
    for (size_t i = 0; i < dump->roots.count; i++)
        statics += dump->roots.items[i].kind == LH__HEAP_ROOT__KIND__STATIC;
    building->root_count = statics + LH_COUNT(other_kinds);
    struct graph_root *ranks = LH_NEW(&graph->arena, struct graph_root, building->root_count);
    graph->roots = LH_NEW(&graph->arena, struct gc_root, building->root_count);
    LH_TRY_ALLOC(ranks && graph->roots);
    for (uint32_t i = 0; i < LH_COUNT(other_kinds); i++) {
        ranks[statics + i] = (struct graph_root){.rank = i + 1, .family = i + 1};
        graph->roots[statics + i].kind = other_kinds[i];
    }
    graph->heap.roots = ranks;
    return NULL;
}

static uint32_t node_at(const struct building *building, const struct address_index *index,
                        uint64_t address)
{
    uint32_t object = address_index_find(index, address);
    return object == GRAPH_NONE ? GRAPH_NONE : building->root_count + object;
}

static bool add_link(struct building *building, uint32_t from, uint32_t to)
{
    return from == GRAPH_NONE || to == GRAPH_NONE ||
           LH_PUSH(NULL, &building->links, (struct link){from, to});
}

static struct lh_error *note_slot(struct building *building, uint32_t array, uint32_t object)
{
    if (array == GRAPH_NONE)
        return NULL;
    struct lh_map_entry *entry = lh_map_insert(&building->slots, key_of(array, object));
    LH_TRY_ALLOC(entry && lh_map_insert(&building->slot_arrays, array));
    entry->number++;
    return NULL;
}

static struct lh_error *link_roots(struct building *building, const struct address_index *index)
{
    const struct gc_dump *dump = building->dump;
    struct gc_root *roots = building->graph->roots;
    for (uint32_t i = 0, statics = 0; i < dump->roots.count; i++) {
        struct gc_root root = dump->roots.items[i];
        uint32_t from = building->root_count - 1, to = node_at(building, index, root.object);
        if (root.kind == LH__HEAP_ROOT__KIND__STATIC) {
            roots[from = statics++] = root;
            LH_TRY(note_slot(building, node_at(building, index, root.slot), to));
        }
        while (roots[from].kind != root.kind)
            from--;
        LH_TRY_ALLOC(add_link(building, from, to));
    }
    return NULL;
}

/// Afterwards the dump's references are nodes, and no address is left.
static struct lh_error *resolve(struct building *building)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct gc_dump *dump = building->dump;
    struct address_index index;
    LH_TRY(address_index_make(&scratch, dump, &index));
    for (size_t i = 0; i < dump->references.count; i++)
        dump->references.items[i] = node_at(building, &index, dump->references.items[i]);
    LH_TRY(link_roots(building, &index));
    GC_DUMP_DROP(&dump->roots);
    for (size_t i = 0; i < dump->dependences.count; i++)
        LH_TRY_ALLOC(add_link(building, node_at(building, &index, dump->dependences.items[i].key),
                              node_at(building, &index, dump->dependences.items[i].value)));
    GC_DUMP_DROP(&dump->dependences);
    GC_DUMP_DROP(&dump->addresses);
    return NULL;
}

static bool is_a_static(struct building *building, uint32_t array, uint32_t object)
{
    struct lh_map_entry *entry = lh_map_find(&building->slots, key_of(array, object));
    return entry && entry->number && entry->number--;
}

static struct lh_error *lay_edges(struct building *building)
{
    struct gc_dump *dump = building->dump;
    struct lh_arena *arena = &building->graph->edges_arena;
    uint32_t root_count = building->root_count, count = root_count + (uint32_t)dump->object_count;
    uint32_t *firsts = ARRAY_UNSET(arena, uint32_t, (size_t)count + 1);
    uint32_t *targets =
        ARRAY_UNSET(arena, uint32_t, dump->references.count + building->links.count);
    LH_TRY_ALLOC(firsts && targets);
    lh_sort(building->links.items, building->links.count, sizeof(struct link), by_nodes);
    uint32_t edge = 0;
    for (uint32_t node = 0, link = 0, reference = 0; node < count; node++) {
        firsts[node] = edge;
        for (; link < building->links.count && building->links.items[link].from == node; link++)
            targets[edge++] = building->links.items[link].to;
        uint32_t left = node < root_count ? 0 : dump->reference_counts.items[node - root_count];
        bool has_statics = left && lh_map_find(&building->slot_arrays, node);
        for (; left; left--) {
            uint32_t target = (uint32_t)dump->references.items[reference++];
            if (target != GRAPH_NONE && !(has_statics && is_a_static(building, node, target)))
                targets[edge++] = target;
        }
    }
    firsts[count] = edge;
    building->graph->heap.graph = (struct graph){count, root_count, firsts, targets};
    GC_DUMP_DROP(&dump->references);
    GC_DUMP_DROP(&dump->reference_counts);
    return NULL;
}

static struct lh_error *sort_nodes(struct gc_dump *dump, struct object_graph *graph)
{
    struct heap_graph *heap = &graph->heap;
    LH_TRY(type_list_make(&graph->arena, dump, &graph->types));
    uint32_t *sorts = ARRAY_OF_ZEROS(&graph->arena, uint32_t, heap->graph.node_count);
    uint64_t *bytes = LH_NEW(&graph->arena, uint64_t, dump->sorts.count);
    LH_TRY_ALLOC(sorts && bytes);
    for (size_t i = 0; i < dump->object_sorts.count; i++)
        sorts[heap->graph.root_count + i] = dump->object_sorts.items[i];
    GC_DUMP_DROP(&dump->object_sorts);
    for (size_t i = 0; i < dump->sorts.count; i++)
        bytes[i] = dump->sorts.items[i].bytes;
    heap->sorts = sorts;
    heap->bytes = bytes;
    heap->labels = graph->types.of_sort;
    heap->label_count = heap->group_count = (uint32_t)graph->types.names.count;
    heap->member_count = (uint32_t)dump->object_count;
    heap->edges_arena = &graph->edges_arena;
    return NULL;
}

struct lh_error *object_graph_make(struct gc_dump *dump, struct object_graph *graph)
{
    LH_AUTO(building_deinit) struct building building = {.dump = dump, .graph = graph};
    LH_TRY(list_roots(&building));
    LH_TRY(resolve(&building));
    LH_TRY(lay_edges(&building));
    return sort_nodes(dump, graph);
}
