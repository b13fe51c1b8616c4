// Who holds what in a graph, and what is lost; proto/scan.proto says what each figure means. Time
// and memory are linear in the graph, but for the logarithm of the dominators. Pure.
#pragma once

#include "agent/graph/graph.h"
#include "proto/pb.h"

struct graph_root {
    /// A block's path begins at the lowest rank that reaches it, and is the shortest from there.
    /// Ranks never fall from one root to the next.
    uint32_t rank;
    /// Roots that may be parts of one thing, such as the words of a module's data. A family's roots
    /// are neighbours and have one rank.
    uint32_t family;
};

/// A block that counts for a group, such as a sample for its stack.
struct graph_member {
    uint32_t node, group;
    uint64_t bytes; // that it stands for
    double count;   // likewise
};

struct heap_graph {
    struct graph graph;
    const struct graph_root *roots;
    const uint64_t *bytes;  // of each node
    const uint32_t *labels; // of each node, but for roots; like blocks have the same
    uint32_t label_count, group_count;
    const struct graph_member *members; // in the order of their nodes, each at most once
    uint32_t member_count;
    /// The compact form, for a heap in which every block counts. If given, it has the sort of each
    /// node, and `bytes` and `labels` are those of each sort. Every block is then a member of the
    /// group that has its label's number, `members` is not read, and lost blocks are only summed.
    const uint32_t *sorts;
    struct lh_arena *edges_arena; // of the compact form: emptied once the edges have served
};

static inline uint64_t heap_bytes_of(const struct heap_graph *heap, uint32_t node)
{
    return heap->bytes[heap->sorts ? heap->sorts[node] : node];
}

static inline uint32_t heap_label_of(const struct heap_graph *heap, uint32_t node)
{
    return heap->labels[heap->sorts ? heap->sorts[node] : node];
}

static inline struct graph_member heap_member(const struct heap_graph *heap, uint32_t index)
{
    if (!heap->sorts)
        return heap->members[index];
    uint32_t node = heap->graph.root_count + index;
    return (struct graph_member){node, heap_label_of(heap, node), heap_bytes_of(heap, node), 1};
}

/// Describes the `most_groups` heaviest groups. The result has the numbers that `heap` has for
/// labels, groups and roots.
LH_MUST_USE struct lh_error *holdings_compute(struct lh_arena *arena, const struct heap_graph *heap,
                                              uint32_t most_groups, Lh__Holdings **holdings);

/// Gives the new number for an old one.
typedef struct lh_error *holdings_number_fn(void *context, uint32_t number, uint32_t *renumbered);

struct holdings_numbering {
    holdings_number_fn *label, *group, *root;
    void *context;
};

/// So that only what `holdings` mentions need be described. Each function is called once for each
/// number that is used, in rising order. Labels come first, then roots, then groups.
LH_MUST_USE struct lh_error *holdings_renumber(Lh__Holdings *holdings,
                                               struct holdings_numbering numbering);
