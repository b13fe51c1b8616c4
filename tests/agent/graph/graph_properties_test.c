// Holds the graph library to a naive implementation, on random heaps.
#include "agent/graph/components.h"
#include "agent/graph/dominators.h"
#include "agent/graph/fold.h"
#include "agent/graph/paths.h"
#include "agent/graph/retention.h"
#include "agent/graph/vote.h"
#include "tests/agent/graph/naive.h"
#include "tests/agent/graph/random_heap.h"
#include "tests/support/check.h"

struct trial {
    int seed;
    struct sketch sketch;
    const struct heap_graph *heap;
    struct naive naive;
    const Lh__Holdings *holdings;
    struct paths paths; // which one property checks, and others then rely on
};

#define EACH_NODE(node)                                                                            \
    uint32_t node = 0;                                                                             \
    (node) < t->heap->graph.node_count;                                                            \
    (node)++
#define EACH_ROOT(node)                                                                            \
    uint32_t node = 0;                                                                             \
    (node) < t->heap->graph.root_count;                                                            \
    (node)++
#define EACH_BLOCK(node)                                                                           \
    uint32_t node = t->heap->graph.root_count;                                                     \
    (node) < t->heap->graph.node_count;                                                            \
    (node)++

#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d: %s", t->seed, #condition);                                          \
    } while (0)

static void for_random_heaps(void (*check)(struct trial *))
{
    for (int seed = 0; seed < test_rounds(400, 20000); seed++) {
        struct trial trial = {.seed = seed, .heap = &trial.sketch.heap};
        random_heap(&trial.sketch, (uint64_t)seed);
        trial.holdings = sketch_holdings(&trial.sketch, UINT32_MAX);
        trial.naive = naive_of(&trial.sketch.arena, trial.heap);
        assert_ok(paths_from_roots(&trial.sketch.arena, trial.heap, &trial.paths));
        check(&trial);
        sketch_deinit(&trial.sketch);
    }
}

/// Declares a test that must hold for every trial `t`.
#define PROPERTY(name)                                                                             \
    static void check_##name(struct trial *t);                                                     \
    TEST(name)                                                                                     \
    {                                                                                              \
        for_random_heaps(check_##name);                                                            \
    }                                                                                              \
    static void check_##name(struct trial *t)

/// Every block is in the set of a NULL group.
static bool is_in(const struct trial *t, const Lh__Holdings__Group *group, uint32_t node)
{
    return !group || (t->naive.members[node] && t->naive.members[node]->group == group->group);
}

static uint64_t weight_in(const struct trial *t, const Lh__Holdings__Group *group, uint32_t node)
{
    return !is_in(t, group, node) ? 0
           : group                ? t->naive.members[node]->bytes
                                  : t->heap->bytes[node];
}

static uint32_t depth_of(const struct trial *t, uint32_t node)
{
    return t->naive.distances[t->paths.origins[node]][node];
}

PROPERTY(a_path_is_the_shortest_from_the_lowest_rank)
{
    for (EACH_BLOCK(node)) {
        uint32_t origin = t->paths.origins[node];
        require((origin != GRAPH_NONE) == t->naive.is_held[node]);
        if (origin == GRAPH_NONE)
            continue;
        uint32_t at = node, length = 0, rank = t->heap->roots[origin].rank;
        for (; at >= t->heap->graph.root_count; at = t->paths.parents[at], length++)
            require(naive_has_edge(&t->naive, t->paths.parents[at], at) &&
                    length < depth_of(t, node));
        require(at == origin);
        for (EACH_ROOT(root))
            if (naive_reaches(&t->naive, root, node) && t->heap->roots[root].rank <= rank)
                require(t->heap->roots[root].rank == rank &&
                        t->naive.distances[root][node] >= length);
    }
}

PROPERTY(dominators_are_the_nodes_whose_deletion_loses_a_block)
{
    struct dominators tree;
    assert_ok(dominators_find(&t->sketch.arena, &t->heap->graph, &tree));
    for (EACH_NODE(node)) {
        bool *is_above = LH_NEW(&t->sketch.arena, bool, t->heap->graph.node_count);
        for (uint32_t place = tree.places[node]; place; place = tree.parents[place]) {
            require(tree.parents[place] < place);
            is_above[tree.nodes[place]] = true;
        }
        for (EACH_NODE(other))
            require(is_above[other] == t->naive.dominates[other][node]);
    }
}

PROPERTY(a_component_is_the_nodes_that_reach_one_another)
{
    struct components found;
    assert_ok(components_find(&t->sketch.arena, &t->heap->graph, &found));
    for (EACH_NODE(a)) {
        require(found.numbers[a] < found.count);
        for (EACH_NODE(b))
            require((found.numbers[a] == found.numbers[b]) ==
                    naive_same_component(&t->naive, a, b));
    }
}

PROPERTY(totals_are_those_of_the_blocks)
{
    uint64_t bytes[2] = {0}, counts[2] = {0};
    for (EACH_BLOCK(node)) {
        bytes[t->naive.is_held[node]] += t->heap->bytes[node];
        counts[t->naive.is_held[node]]++;
    }
    require(t->holdings->lost_bytes == bytes[0] && t->holdings->live_bytes == bytes[0] + bytes[1]);
    require(t->holdings->lost_count == counts[0] &&
            t->holdings->live_count == counts[0] + counts[1]);
}

static bool has_referrer(const struct trial *t, uint32_t node)
{
    for (EACH_NODE(other))
        if (naive_has_edge(&t->naive, other, node))
            return true;
    return false;
}

static bool is_dominated_by_group(const struct trial *t, const Lh__Holdings__Group *group,
                                  uint32_t node)
{
    for (EACH_BLOCK(above))
        if (is_in(t, group, above) && t->naive.dominates[above][node])
            return true;
    return false;
}

static void check_group(const struct trial *t, const Lh__Holdings__Group *group)
{
    uint64_t live = 0, lost = 0, direct = 0, in_cycles = 0, retained = 0;
    double live_count = 0, lost_count = 0;
    for (EACH_BLOCK(node)) {
        const struct graph_member *member = t->naive.members[node];
        if (member && is_dominated_by_group(t, group, node))
            retained += member->bytes;
        if (!member || member->group != group->group)
            continue;
        live += member->bytes;
        live_count += member->count;
        if (t->naive.is_held[node])
            continue;
        lost += member->bytes;
        lost_count += member->count;
        direct += has_referrer(t, node) ? 0 : member->bytes;
        in_cycles += naive_in_lost_cycle(&t->naive, node) ? member->bytes : 0;
    }
    require(group->live_bytes == live && group->lost_bytes == lost);
    assert_float_equal(group->live_count, live_count, 0.5);
    assert_float_equal(group->lost_count, lost_count, 0.5);
    require(group->direct_bytes == direct && group->cycle_bytes == in_cycles);
    require(group->retained_bytes == retained);
}

PROPERTY(a_group_has_the_sums_of_its_members)
{
    uint64_t left = 0;
    for (uint32_t i = 0; i < t->heap->member_count; i++)
        left += t->heap->members[i].bytes;
    for (size_t i = 0; i < t->holdings->n_groups; i++) {
        const Lh__Holdings__Group *group = t->holdings->groups[i];
        require(!i || group->live_bytes <= t->holdings->groups[i - 1]->live_bytes);
        check_group(t, group);
        left -= group->live_bytes;
    }
    require(left == 0 && t->holdings->groups_total == t->holdings->n_groups);
}

static bool is_within(const Lh__Holdings__Span *span, uint32_t root)
{
    return span->first_root <= root && root <= span->last_root;
}

/// Whether the span's steps have the ends, the length and the labels of the path to `node`.
static bool leads_to(struct trial *t, const Lh__Holdings__Span *span, uint32_t node)
{
    if (!is_within(span, t->paths.origins[node]) ||
        span->path[span->n_path - 1]->label != t->heap->labels[node])
        return false;
    uint64_t *left = LH_NEW(&t->sketch.arena, uint64_t, t->heap->label_count), length = 0;
    uint32_t first = node;
    for (uint32_t at = node; at >= t->heap->graph.root_count; at = t->paths.parents[at])
        left[t->heap->labels[first = at]]++;
    for (size_t i = 0; i < span->n_path; i++) {
        const Lh__Holdings__Step *step = span->path[i];
        if (step->count > left[step->label])
            return false;
        left[step->label] -= step->count;
        length += step->count + step->skipped_before;
    }
    return length == depth_of(t, node) && span->path[0]->label == t->heap->labels[first];
}

static void check_spans(struct trial *t, const Lh__Holdings__Group *group,
                        Lh__Holdings__Span *const *spans, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const Lh__Holdings__Span *span = spans[i];
        require(!i || span->bytes <= spans[i - 1]->bytes);
        require(t->heap->roots[span->first_root].family == t->heap->roots[span->last_root].family);
        require(span->n_path >= 1 && span->n_path <= FOLD_MOST_STEPS);
        uint64_t bytes = 0;
        bool is_real = false;
        for (EACH_BLOCK(node)) {
            bytes += is_within(span, t->paths.origins[node]) ? weight_in(t, group, node) : 0;
            is_real |= is_in(t, group, node) && leads_to(t, span, node);
        }
        require(span->bytes == bytes && is_real);
        total += bytes;
    }
    require(total == (group ? group->live_bytes - group->lost_bytes
                            : t->holdings->live_bytes - t->holdings->lost_bytes));
}

PROPERTY(spans_add_up_and_their_paths_are_real)
{
    check_spans(t, NULL, t->holdings->held, t->holdings->n_held);
    for (size_t i = 0; i < t->holdings->n_groups; i++) {
        const Lh__Holdings__Group *group = t->holdings->groups[i];
        check_spans(t, group, group->held_by, group->n_held_by);
    }
}

static bool is_reached_from_outside(const struct trial *t, uint32_t first, uint32_t last,
                                    uint32_t node)
{
    for (EACH_ROOT(root))
        if ((root < first || root > last) && naive_reaches(&t->naive, root, node))
            return true;
    return false;
}

PROPERTY(the_spans_within_a_variable_are_what_would_be_lost_without_it)
{
    const struct graph_root *roots = t->heap->roots;
    uint32_t root_count = t->heap->graph.root_count;
    for (EACH_ROOT(first)) {
        for (uint32_t last = first; last < root_count && roots[last].family == roots[first].family;
             last += 1 + last - first) {
            uint64_t expected = 0, found = 0;
            for (EACH_BLOCK(node))
                if (t->naive.is_held[node] && !is_reached_from_outside(t, first, last, node))
                    expected += t->heap->bytes[node];
            for (size_t i = 0; i < t->holdings->n_retained; i++) {
                const Lh__Holdings__Span *span = t->holdings->retained[i];
                require(roots[span->first_root].family == roots[span->last_root].family);
                found += first <= span->first_root && span->last_root <= last ? span->bytes : 0;
            }
            require(found == expected);
        }
    }
}

static struct retainer retained_by(const struct trial *t, uint32_t node)
{
    struct retainer sum = {.node = node};
    for (EACH_BLOCK(below)) {
        sum.count += t->naive.dominates[node][below];
        sum.bytes += t->naive.dominates[node][below] ? t->heap->bytes[below] : 0;
    }
    return sum;
}

PROPERTY(a_retainer_has_what_its_block_dominates)
{
    uint64_t greatest = 0;
    for (EACH_BLOCK(node))
        greatest = LH_MAX(greatest, retained_by(t, node).bytes);
    require((t->holdings->n_retainers > 0) == (greatest > 0));
    for (size_t i = 0; i < t->holdings->n_retainers; i++) {
        const Lh__Holdings__Retainer *retainer = t->holdings->retainers[i];
        require(!i || retainer->span->bytes <= t->holdings->retainers[i - 1]->span->bytes);
        bool is_real = false;
        for (EACH_BLOCK(node))
            is_real |= leads_to(t, retainer->span, node) &&
                       retained_by(t, node).bytes == retainer->span->bytes &&
                       retained_by(t, node).count == retainer->retained_count;
        require(is_real);
    }
}

static bool has_label_in_cycle(const struct trial *t, uint32_t node, uint32_t label)
{
    for (EACH_BLOCK(other))
        if (t->heap->labels[other] == label && naive_same_component(&t->naive, node, other))
            return true;
    return false;
}

static bool are_of_one_kind(const struct trial *t, uint32_t a, uint32_t b)
{
    for (EACH_BLOCK(node)) {
        if (naive_same_component(&t->naive, a, node) &&
            !has_label_in_cycle(t, b, t->heap->labels[node]))
            return false;
        if (naive_same_component(&t->naive, b, node) &&
            !has_label_in_cycle(t, a, t->heap->labels[node]))
            return false;
    }
    return true;
}

static bool is_first_of_its_cycle(const struct trial *t, uint32_t node)
{
    uint32_t first = 0;
    while (!naive_same_component(&t->naive, first, node))
        first++;
    return first == node && naive_in_lost_cycle(&t->naive, node);
}

/// Whether `cycle` describes the kind of the cycle that `example` is in.
static bool describes(const struct trial *t, const Lh__Holdings__Cycle *cycle, uint32_t example)
{
    for (size_t i = 0; i < cycle->n_members; i++)
        if (!has_label_in_cycle(t, example, cycle->members[i]->label))
            return false;
    uint64_t count = 0, bytes = 0;
    for (EACH_BLOCK(first)) {
        if (!is_first_of_its_cycle(t, first) || !are_of_one_kind(t, first, example))
            continue;
        count++;
        for (EACH_BLOCK(node))
            bytes += naive_same_component(&t->naive, first, node) ? t->heap->bytes[node] : 0;
    }
    return cycle->count == count && cycle->bytes == bytes;
}

static bool is_kind_of(const struct trial *t, const Lh__Holdings__Cycle *cycle,
                       const Lh__Holdings__Group *group)
{
    for (EACH_BLOCK(node))
        if (is_in(t, group, node) && naive_in_lost_cycle(&t->naive, node) &&
            describes(t, cycle, node))
            return true;
    return false;
}

PROPERTY(kinds_of_cycles_account_for_all_that_cycles_lead_to)
{
    bool *is_kept = LH_NEW(&t->sketch.arena, bool, t->heap->graph.node_count);
    uint64_t expected = 0, found = 0;
    for (EACH_BLOCK(first))
        if (is_first_of_its_cycle(t, first))
            for (EACH_BLOCK(node))
                is_kept[node] |= naive_reaches(&t->naive, first, node) && !t->naive.is_held[node];
    for (EACH_BLOCK(node))
        expected += is_kept[node] ? t->heap->bytes[node] : 0;
    for (size_t i = 0; i < t->holdings->n_cycles; i++) {
        require(is_kind_of(t, t->holdings->cycles[i], NULL));
        found += t->holdings->cycles[i]->bytes + t->holdings->cycles[i]->kept_bytes;
    }
    require(found == expected);
    for (size_t i = 0; i < t->holdings->n_groups; i++) {
        const Lh__Holdings__Group *group = t->holdings->groups[i];
        require(group->has_cycle || !group->cycle_bytes);
        require(!group->has_cycle || is_kind_of(t, t->holdings->cycles[group->cycle], group));
    }
}

static bool has_none_above(const struct trial *t, uint32_t node)
{
    for (EACH_NODE(other))
        if (naive_reaches(&t->naive, other, node) && !naive_reaches(&t->naive, node, other))
            return false;
    return !t->naive.is_held[node];
}

PROPERTY(an_owner_has_none_above_it_and_leads_to_the_group)
{
    bool *is_top = LH_NEW(&t->sketch.arena, bool, t->heap->graph.node_count);
    for (EACH_BLOCK(node))
        is_top[node] = has_none_above(t, node);
    for (size_t i = 0; i < t->holdings->n_groups; i++) {
        const Lh__Holdings__Group *group = t->holdings->groups[i];
        uint64_t tops = 0, with_label = 0;
        for (EACH_BLOCK(top)) {
            bool leads = false;
            for (EACH_BLOCK(node))
                leads |= is_top[top] && !is_top[node] && !t->naive.is_held[node] &&
                         is_in(t, group, node) && naive_reaches(&t->naive, top, node);
            tops += leads;
            with_label += leads && group->owner && t->heap->labels[top] == group->owner->label;
        }
        require((group->owner != NULL) == (tops > 0));
        require(!group->owner || (group->owner->count >= 1 && group->owner->count <= with_label));
    }
}

PROPERTY(a_key_with_most_of_the_weight_wins_a_vote)
{
    struct vote vote = {0};
    uint64_t others = 0;
    for (EACH_BLOCK(node)) {
        vote_cast(&vote, node, t->heap->bytes[node]);
        others += t->heap->bytes[node];
    }
    // It comes when the seats are taken, and in pieces too light to take one at once.
    for (uint64_t cast = 0; cast <= others; cast += 8)
        vote_cast(&vote, UINT64_MAX, 8);
    require(vote_winner(&vote) == UINT64_MAX);
}

PROPERTY(the_result_is_the_same_every_time)
{
    struct lh_bytes first, second;
    assert_ok(lh_pb_pack(&t->sketch.arena, &t->holdings->base, &first));
    assert_ok(
        lh_pb_pack(&t->sketch.arena, &sketch_holdings(&t->sketch, UINT32_MAX)->base, &second));
    require(first.len == second.len && memcmp(first.data, second.data, first.len) == 0);
}

static struct lh_bytes packed_but_for_losses(struct trial *t, const struct heap_graph *heap)
{
    Lh__Holdings *holdings;
    assert_ok(holdings_compute(&t->sketch.arena, heap, UINT32_MAX, &holdings));
    holdings->n_cycles = 0;
    for (size_t i = 0; i < holdings->n_groups; i++) {
        Lh__Holdings__Group *group = holdings->groups[i];
        group->direct_bytes = group->cycle_bytes = group->has_cycle = 0;
        group->owner = NULL;
    }
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(&t->sketch.arena, &holdings->base, &packed));
    return packed;
}

PROPERTY(the_compact_form_gives_what_a_member_for_each_block_does)
{
    struct lh_arena *arena = &t->sketch.arena;
    uint32_t count = t->heap->graph.node_count, root_count = t->heap->graph.root_count;
    struct graph_member *members = LH_NEW(arena, struct graph_member, count);
    uint32_t *sorts = LH_NEW(arena, uint32_t, count), *labels = LH_NEW(arena, uint32_t, count);
    uint64_t *bytes = LH_NEW(arena, uint64_t, count);
    for (EACH_BLOCK(node)) {
        uint32_t sort = sorts[node] = count - 1 - node;
        labels[sort] = t->heap->labels[node];
        bytes[sort] = t->heap->bytes[node];
        members[node - root_count] = (struct graph_member){node, labels[sort], bytes[sort], 1};
    }
    struct heap_graph heap = *t->heap;
    heap.members = members;
    heap.member_count = count - root_count;
    heap.group_count = heap.label_count;
    struct lh_bytes plain = packed_but_for_losses(t, &heap);
    heap.members = NULL;
    heap.sorts = sorts;
    heap.labels = labels;
    heap.bytes = bytes;
    struct lh_bytes compact = packed_but_for_losses(t, &heap);
    require(plain.len == compact.len && memcmp(plain.data, compact.data, plain.len) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_the_shortest_from_the_lowest_rank),
        cmocka_unit_test(dominators_are_the_nodes_whose_deletion_loses_a_block),
        cmocka_unit_test(a_component_is_the_nodes_that_reach_one_another),
        cmocka_unit_test(totals_are_those_of_the_blocks),
        cmocka_unit_test(a_group_has_the_sums_of_its_members),
        cmocka_unit_test(spans_add_up_and_their_paths_are_real),
        cmocka_unit_test(the_spans_within_a_variable_are_what_would_be_lost_without_it),
        cmocka_unit_test(a_retainer_has_what_its_block_dominates),
        cmocka_unit_test(kinds_of_cycles_account_for_all_that_cycles_lead_to),
        cmocka_unit_test(an_owner_has_none_above_it_and_leads_to_the_group),
        cmocka_unit_test(a_key_with_most_of_the_weight_wins_a_vote),
        cmocka_unit_test(the_result_is_the_same_every_time),
        cmocka_unit_test(the_compact_form_gives_what_a_member_for_each_block_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
