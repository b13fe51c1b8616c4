#include "tests/agent/graph/sketch.h"

#include <inttypes.h>

#include "tests/support/check.h"

void sketch_deinit(struct sketch *sketch)
{
    lh_arena_deinit(&sketch->arena);
}

uint32_t sketch_unsampled(struct sketch *sketch, uint32_t label, uint64_t bytes)
{
    assert_true(LH_PUSH(&sketch->arena, &sketch->labels, label));
    assert_true(LH_PUSH(&sketch->arena, &sketch->bytes, bytes));
    if (label != GRAPH_NONE)
        sketch->heap.label_count = LH_MAX(sketch->heap.label_count, label + 1);
    return sketch->heap.graph.node_count++;
}

uint32_t sketch_root(struct sketch *sketch, uint32_t rank, uint32_t family)
{
    assert_true(LH_PUSH(&sketch->arena, &sketch->roots, (struct graph_root){rank, family}));
    return sketch_unsampled(sketch, GRAPH_NONE, 0);
}

void sketch_sample(struct sketch *sketch, uint32_t group, double count)
{
    uint32_t node = sketch->heap.graph.node_count - 1;
    struct graph_member member = {node, group,
                                  (uint64_t)((double)sketch->bytes.items[node] * count), count};
    assert_true(LH_PUSH(&sketch->arena, &sketch->members, member));
    sketch->heap.group_count = LH_MAX(sketch->heap.group_count, group + 1);
}

uint32_t sketch_block(struct sketch *sketch, uint32_t label, uint64_t bytes)
{
    uint32_t node = sketch_unsampled(sketch, label, bytes);
    sketch_sample(sketch, label, 1);
    return node;
}

void sketch_edge(struct sketch *sketch, uint32_t from, uint32_t to)
{
    assert_true(LH_PUSH(&sketch->arena, &sketch->edges, (struct sketch_edge){from, to}));
}

uint32_t sketch_child(struct sketch *sketch, uint32_t holder, uint32_t label, uint64_t bytes)
{
    uint32_t node = sketch_block(sketch, label, bytes);
    sketch_edge(sketch, holder, node);
    return node;
}

Lh__Holdings *sketch_holdings(struct sketch *sketch, uint32_t most_groups)
{
    struct heap_graph *heap = &sketch->heap;
    uint32_t *firsts = LH_NEW(&sketch->arena, uint32_t, heap->graph.node_count + 1);
    uint32_t *targets = LH_NEW(&sketch->arena, uint32_t, sketch->edges.count);
    for (size_t i = 0; i < sketch->edges.count; i++)
        firsts[sketch->edges.items[i].from]++;
    for (uint32_t node = 0; node < heap->graph.node_count; node++)
        firsts[node + 1] += firsts[node];
    for (size_t i = sketch->edges.count; i-- > 0;)
        targets[--firsts[sketch->edges.items[i].from]] = sketch->edges.items[i].to;
    heap->graph.root_count = (uint32_t)sketch->roots.count;
    heap->graph.first_edges = firsts;
    heap->graph.targets = targets;
    heap->roots = sketch->roots.items;
    heap->bytes = sketch->bytes.items;
    heap->labels = sketch->labels.items;
    heap->members = sketch->members.items;
    heap->member_count = (uint32_t)sketch->members.count;
    Lh__Holdings *holdings;
    assert_ok(holdings_compute(&sketch->arena, heap, most_groups, &holdings));
    return holdings;
}

const char *steps_text(Lh__Holdings__Step *const *steps, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++) {
        const Lh__Holdings__Step *step = steps[i];
        if (step->has_skipped_before)
            text = test_text("%s (%" PRIu64 ")", text, step->skipped_before);
        text = test_text("%s %" PRIu64 "%c", text, step->count, (int)('A' + step->label));
        if (step->has_group && step->group != step->label)
            text = test_text("%s/%u", text, step->group);
    }
    return count ? text + 1 : text;
}
