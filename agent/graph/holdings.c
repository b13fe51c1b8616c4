#include "agent/graph/holdings.h"

#include "agent/graph/arrays.h"
#include "agent/graph/buckets.h"
#include "agent/graph/cycles.h"
#include "agent/graph/holders.h"
#include "agent/graph/retention.h"
#include "agent/graph/sole_roots.h"
#include "agent/graph/spans.h"
#include "agent/graph/vote.h"

enum { MOST_SPANS_OF_A_GROUP = 16 };

/// What the stages share. Each has the rest of its memory only while it runs.
struct summary {
    struct lh_arena *arena; // of the result
    const struct heap_graph *heap;
    Lh__Holdings *holdings;
    uint32_t *groups; // of each node; NULL in the compact form
    struct retention retention;
    struct buckets members; // by group
    struct paths paths;
};

struct weighed_group {
    uint32_t group;
    uint64_t bytes;
};

static struct block_set members_of(const struct summary *summary, uint32_t group)
{
    const uint32_t *starts = summary->members.starts;
    return (struct block_set){summary->members.indexes + starts[group],
                              starts[group + 1] - starts[group]};
}

static struct lh_error *sort_members(struct lh_arena *arena, struct summary *summary)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const struct heap_graph *heap = summary->heap;
    uint32_t *keys = ARRAY_UNSET(&scratch, uint32_t, heap->member_count);
    LH_TRY_ALLOC(keys);
    for (uint32_t i = 0; i < heap->member_count; i++)
        keys[i] = heap_member(heap, i).group;
    return buckets_sort(arena, keys, heap->member_count, heap->group_count, &summary->members);
}

static void sum_blocks(const struct summary *summary)
{
    const struct heap_graph *heap = summary->heap;
    Lh__Holdings *holdings = summary->holdings;
    holdings->live_count = heap->graph.node_count - heap->graph.root_count;
    holdings->lost_count = heap->graph.node_count - summary->paths.reached_count;
    for (uint32_t node = heap->graph.root_count; node < heap->graph.node_count; node++) {
        holdings->live_bytes += heap_bytes_of(heap, node);
        if (summary->paths.origins[node] == GRAPH_NONE)
            holdings->lost_bytes += heap_bytes_of(heap, node);
    }
}

static uint64_t rounded(double count)
{
    return count > 0 && count < 0x1p63 ? (uint64_t)(count + 0.5) : 0;
}

static void sum_members(const struct summary *summary, Lh__Holdings__Group *group)
{
    struct block_set set = members_of(summary, group->group);
    struct vote labels = {0};
    double live_count = 0, lost_count = 0;
    for (uint32_t i = 0; i < set.count; i++) {
        struct graph_member member = heap_member(summary->heap, set.members[i]);
        vote_cast(&labels, heap_label_of(summary->heap, member.node), member.bytes);
        live_count += member.count;
        if (summary->paths.origins[member.node] == GRAPH_NONE) {
            group->lost_bytes += member.bytes;
            lost_count += member.count;
        }
    }
    group->label = (uint32_t)vote_winner(&labels);
    group->live_count = rounded(live_count);
    group->lost_count = rounded(lost_count);
}

static int by_bytes(const void *a, const void *b)
{
    const struct weighed_group *left = a, *right = b;
    return LH_COMPARE(right->bytes, left->bytes) ?: LH_COMPARE(left->group, right->group);
}

static struct lh_error *choose_groups(const struct summary *summary, uint32_t most)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const struct heap_graph *heap = summary->heap;
    struct weighed_group *groups = LH_NEW(&scratch, struct weighed_group, heap->group_count);
    LH_TRY_ALLOC(groups);
    for (uint32_t i = 0; i < heap->member_count; i++)
        groups[heap_member(heap, i).group].bytes += heap_member(heap, i).bytes;
    uint32_t count = 0;
    for (uint32_t group = 0; group < heap->group_count; group++)
        if (members_of(summary, group).count)
            groups[count++] = (struct weighed_group){group, groups[group].bytes};
    lh_sort(groups, count, sizeof *groups, by_bytes);
    summary->holdings->groups_total = count;
    for (uint32_t i = 0; i < count && i < most; i++) {
        Lh__Holdings__Group *group = lh_pb_new(summary->arena, &lh__holdings__group__descriptor);
        LH_TRY_ALLOC(group && LH_PB_ADD(summary->arena, summary->holdings, groups, group));
        group->group = groups[i].group;
        group->live_bytes = groups[i].bytes;
        group->retained_bytes = summary->retention.group_bytes[group->group];
        sum_members(summary, group);
    }
    return NULL;
}

static struct lh_error *describe_retainer(const struct summary *summary, struct holders *holders,
                                          struct retainer found)
{
    struct lh_arena *arena = summary->arena;
    Lh__Holdings__Retainer *retainer = lh_pb_new(arena, &lh__holdings__retainer__descriptor);
    LH_TRY_ALLOC(retainer && LH_PB_ADD(arena, summary->holdings, retainers, retainer));
    uint32_t root = summary->paths.origins[found.node];
    retainer->retained_count = found.count;
    LH_TRY_ALLOC(retainer->span = span_to_pb(arena, (struct root_span){root, root, found.bytes}));
    return holders_trace(arena, holders, found.node, retainer->span);
}

static struct lh_error *describe_held(const struct summary *summary)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    Lh__Holdings *holdings = summary->holdings;
    struct holders holders;
    LH_TRY(holders_init(&scratch, summary->heap, summary->groups, &summary->paths, &holders));
    struct block_set all = {.count = (uint32_t)holdings->live_count};
    LH_TRY(holders_describe(summary->arena, &holders, all, SPANS_MOST, &holdings->held,
                            &holdings->n_held));
    for (size_t i = 0; i < holdings->n_groups; i++) {
        Lh__Holdings__Group *group = holdings->groups[i];
        LH_TRY(holders_describe(summary->arena, &holders, members_of(summary, group->group),
                                MOST_SPANS_OF_A_GROUP, &group->held_by, &group->n_held_by));
    }
    for (uint32_t i = 0; i < summary->retention.retainer_count; i++)
        LH_TRY(describe_retainer(summary, &holders, summary->retention.retainers[i]));
    return NULL;
}

static struct lh_error *describe_lost(const struct summary *summary)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lost lost;
    struct cycles cycles;
    LH_TRY(lost_find(&scratch, summary->heap, summary->groups, &summary->paths, &lost));
    LH_TRY(cycles_find(&scratch, &lost, &cycles));
    for (size_t i = 0; i < summary->holdings->n_groups; i++) {
        Lh__Holdings__Group *group = summary->holdings->groups[i];
        struct block_set set = members_of(summary, group->group);
        LH_TRY(lost_describe_group(summary->arena, &lost, set.members, set.count, group));
        cycles_describe_group(&cycles, set.members, set.count, group);
    }
    return cycles_describe(summary->arena, &cycles, summary->holdings);
}

struct lh_error *holdings_compute(struct lh_arena *arena, const struct heap_graph *heap,
                                  uint32_t most_groups, Lh__Holdings **holdings)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_TRY_ALLOC(*holdings = lh_pb_new(arena, &lh__holdings__descriptor));
    struct summary summary = {.arena = arena, .heap = heap, .holdings = *holdings};
    LH_TRY(sole_roots_describe(arena, heap, *holdings));
    if (!heap->sorts) {
        LH_TRY_ALLOC(summary.groups = array_of_nones(&scratch, heap->graph.node_count));
        for (uint32_t i = 0; i < heap->member_count; i++)
            summary.groups[heap->members[i].node] = heap->members[i].group;
    }
    // The dominators take the most memory, so they go ahead of all that stays.
    LH_TRY(retention_find(&scratch, heap, summary.groups, &summary.retention));
    LH_TRY(sort_members(&scratch, &summary));
    LH_TRY(paths_from_roots(&scratch, heap, &summary.paths));
    if (heap->edges_arena)
        lh_arena_deinit(heap->edges_arena);
    sum_blocks(&summary);
    LH_TRY(choose_groups(&summary, most_groups));
    LH_TRY(describe_held(&summary));
    return (*holdings)->lost_count && !heap->sorts ? describe_lost(&summary) : NULL;
}
