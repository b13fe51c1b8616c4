// Heaps as programs have them. Labels are letters.
#include "agent/graph/spans.h"
#include "tests/agent/graph/sketch.h"
#include "tests/support/check.h"

enum { A, B, C, D };

#define assert_path(span, text) assert_string_equal(steps_text((span)->path, (span)->n_path), text)

/// Returns its last node.
static uint32_t add_list(struct sketch *sketch, uint32_t holder, uint32_t label, uint32_t length)
{
    for (uint32_t i = 0; i < length; i++)
        holder = sketch_child(sketch, holder, label, 16);
    return holder;
}

static void add_roots(struct sketch *sketch, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        sketch_root(sketch, 0, 0);
}

/// Returns the first of them.
static uint32_t add_pair(struct sketch *sketch, uint32_t label, uint32_t other_label,
                         uint64_t bytes)
{
    uint32_t first = sketch_block(sketch, label, bytes);
    sketch_edge(sketch, sketch_child(sketch, first, other_label, bytes), first);
    return first;
}

static uint64_t bytes_within(Lh__Holdings__Span *const *spans, size_t count, uint32_t first,
                             uint32_t last)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (first <= spans[i]->first_root && spans[i]->last_root <= last)
            bytes += spans[i]->bytes;
    return bytes;
}

TEST(lists_of_a_million_nodes_need_no_stack)
{
    enum { LENGTH = 1000000 };
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    uint32_t last = add_list(&sketch, sketch_root(&sketch, 0, 0), A, LENGTH);
    sketch_edge(&sketch, last, 1); // which makes the dominators compress its whole length
    uint32_t ring = sketch_block(&sketch, B, 16);
    sketch_edge(&sketch, add_list(&sketch, ring, B, LENGTH - 1), ring);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 2);
    assert_path(holdings->held[0], "1000000A");
    assert_int_equal(holdings->groups[0]->retained_bytes, 16 * LENGTH);
    assert_int_equal(holdings->n_retainers, 1);
    assert_int_equal(holdings->retainers[0]->retained_count, LENGTH);
    assert_string_equal(steps_text(holdings->cycles[0]->members, 1), "1000000B");
}

TEST(the_typical_path_is_the_deepest_of_the_heaviest_shape)
{
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    uint32_t table = sketch_child(&sketch, sketch_root(&sketch, 0, 0), A, 64);
    sketch_child(&sketch, add_list(&sketch, table, D, 50), C, 1000);
    for (uint32_t length = 1; length <= 5; length++)
        sketch_child(&sketch, add_list(&sketch, table, B, 1 + length * 2 % 5), C, 500);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 1);
    assert_int_equal(holdings->groups_total, 4);
    assert_int_equal(holdings->n_groups, 1);
    assert_path(holdings->groups[0]->held_by[0], "1A 5B 1C");
    assert_path(holdings->held[0], "1A 5B 1C");
}

TEST(many_groups_at_the_end_of_a_long_list_do_not_each_walk_it)
{
    enum { LENGTH = 100000, GROUPS = 100 };
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    uint32_t last = add_list(&sketch, sketch_root(&sketch, 0, 0), A, LENGTH);
    for (uint32_t group = 1; group <= GROUPS; group++) {
        sketch_edge(&sketch, last, sketch_unsampled(&sketch, B, 8));
        sketch_sample(&sketch, group, 1);
        if (group == GROUPS - 1) {
            sketch_edge(&sketch, 3, sketch_unsampled(&sketch, B, 0));
            sketch_sample(&sketch, group, 1);
        }
    }
    Lh__Holdings__Group **groups = sketch_holdings(&sketch, GROUPS + 1)->groups;
    assert_path(groups[1]->held_by[0], "100000A 1B");
    assert_path(groups[GROUPS - 1]->held_by[0], "3A 1B/99");
    assert_path(groups[GROUPS]->held_by[0], "(99937) 63A 1B/100");
}

TEST(a_heavy_root_stays_apart_from_the_array_beside_it)
{
    enum { ROOTS = 100001, HEAVY = 60000 };
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    add_roots(&sketch, ROOTS);
    for (uint32_t root = 0; root < ROOTS; root++)
        sketch_child(&sketch, root, A, root == HEAVY ? 100 : 10);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 1);
    const struct {
        Lh__Holdings__Span **spans;
        size_t count, most;
    } lists[] = {{holdings->held, holdings->n_held, 70},
                 {holdings->retained, holdings->n_retained, 70},
                 {holdings->groups[0]->held_by, holdings->groups[0]->n_held_by, 16}};
    for (size_t i = 0; i < LH_COUNT(lists); i++) {
        assert_in_range(lists[i].count, 3, lists[i].most);
        assert_int_equal(bytes_within(lists[i].spans, lists[i].count, HEAVY, HEAVY), 100);
        assert_int_equal(bytes_within(lists[i].spans, lists[i].count, 0, HEAVY - 1), 10 * HEAVY);
        assert_int_equal(bytes_within(lists[i].spans, lists[i].count, 0, ROOTS), 10 * ROOTS + 90);
    }
}

TEST(what_two_arrays_share_does_not_hide_what_each_retains)
{
    enum { LENGTH = 5000 };
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    add_roots(&sketch, 2 * LENGTH);
    for (uint32_t root = 0; root < LENGTH; root++)
        sketch_edge(&sketch, LENGTH + root,
                    sketch_child(&sketch, sketch_child(&sketch, root, A, 10), B, 7));
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 0);
    assert_in_range(holdings->n_retained, 2, SPANS_MOST);
    assert_int_equal(bytes_within(holdings->retained, holdings->n_retained, 0, LENGTH - 1),
                     10 * LENGTH);
    assert_int_equal(bytes_within(holdings->retained, holdings->n_retained, 0, 2 * LENGTH),
                     17 * LENGTH);
}

TEST(families_stay_apart_however_many_they_are)
{
    enum { FAMILIES = 2 * SPANS_MOST };
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    for (uint32_t root = 0; root < 3 * FAMILIES; root++)
        sketch_root(&sketch, 0, root / 3);
    for (uint32_t root = 0; root < 3 * FAMILIES; root++)
        sketch_child(&sketch, root, A, 10);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 1);
    assert_int_equal(holdings->n_held, FAMILIES);
    for (uint32_t root = 0; root < 3 * FAMILIES; root += 3)
        assert_int_equal(bytes_within(holdings->held, holdings->n_held, root, root + 2), 30);
}

TEST(a_structure_is_one_retainer_whose_path_shows_its_holders)
{
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    add_roots(&sketch, 2);
    add_list(&sketch, sketch_child(&sketch, sketch_child(&sketch, 0, A, 8), B, 8), C, 1000);
    uint32_t table = sketch_child(&sketch, 1, D, 1000);
    for (int i = 0; i < 100; i++)
        sketch_child(&sketch, table, A, 10);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 0);
    assert_int_equal(holdings->n_retainers, 2);
    assert_path(holdings->retainers[0]->span, "1A 1B 1C");
    assert_int_equal(holdings->retainers[0]->span->bytes, 16000);
    assert_path(holdings->retainers[1]->span, "1D");
    assert_int_equal(holdings->retainers[1]->retained_count, 101);
}

TEST(retainers_are_the_twenty_heaviest)
{
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    add_roots(&sketch, 50);
    for (uint32_t root = 0; root < 50; root++)
        sketch_child(&sketch, root, A, 100 + root * 7 % 50);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 0);
    assert_int_equal(holdings->n_retainers, 20);
    for (size_t i = 0; i < 20; i++)
        assert_int_equal(holdings->retainers[i]->span->bytes, 149 - i);
}

TEST(lost_pairs_are_one_kind_of_cycle_that_owns_their_buffers)
{
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    for (int i = 0; i < 10; i++) {
        uint32_t pair = add_pair(&sketch, A, B, 32);
        sketch_child(&sketch, pair, C, 1000);
        sketch_child(&sketch, pair, C, 1000);
    }
    sketch_child(&sketch, sketch_block(&sketch, D, 8), C, 1000);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 4);
    assert_int_equal(holdings->n_cycles, 1);
    const Lh__Holdings__Cycle *cycle = holdings->cycles[0];
    assert_int_equal(cycle->count, 10);
    assert_int_equal(cycle->kept_bytes, 20000);
    assert_string_equal(steps_text(cycle->members, cycle->n_members), "10A 10B");
    assert_false(holdings->groups[0]->has_cycle);
    assert_string_equal(steps_text(&holdings->groups[0]->owner, 1), "10A");
}

TEST(unsampled_members_of_a_cycle_count_for_the_commonest_group_of_their_label)
{
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    for (int i = 0; i < 100; i++) {
        uint32_t first = sketch_unsampled(&sketch, A, 32);
        if (i < 3)
            sketch_sample(&sketch, i ? 7 : 5, 30);
        uint32_t second = sketch_unsampled(&sketch, B, 32);
        sketch_edge(&sketch, first, second);
        sketch_edge(&sketch, second, first);
    }
    const Lh__Holdings__Cycle *cycle = sketch_holdings(&sketch, 2)->cycles[0];
    assert_string_equal(steps_text(cycle->members, cycle->n_members), "100B 99A/7 1A/5");
}

TEST(a_light_kind_of_cycle_is_reported_if_a_group_has_it)
{
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    for (uint32_t label = B; label < 100; label++)
        add_pair(&sketch, label, label, 100);
    add_pair(&sketch, A, A, 1);
    sketch_block(&sketch, A, 1000);
    const Lh__Holdings *holdings = sketch_holdings(&sketch, 1);
    assert_int_equal(holdings->n_cycles, 33);
    assert_int_equal(holdings->groups[0]->cycle, 32);
    assert_string_equal(steps_text(holdings->cycles[32]->members, 1), "2A");
}

struct calls {
    const char *text;
    uint32_t next;
};

static struct lh_error *record(struct calls *calls, const char *sort, uint32_t number,
                               uint32_t *renumbered)
{
    calls->text = test_text("%s%s%u ", calls->text, sort, number);
    *renumbered = calls->next++;
    return NULL;
}

static struct lh_error *next_label(void *calls, uint32_t number, uint32_t *renumbered)
{
    return record(calls, "label", number, renumbered);
}

static struct lh_error *next_root(void *calls, uint32_t number, uint32_t *renumbered)
{
    return record(calls, "root", number, renumbered);
}

static struct lh_error *next_group(void *calls, uint32_t number, uint32_t *renumbered)
{
    return record(calls, "group", number, renumbered);
}

static struct lh_error *refuse(LH_UNUSED void *calls, uint32_t number,
                               LH_UNUSED uint32_t *renumbered)
{
    return lh_error_new(LH_NOT_FOUND, "no root %u", number);
}

TEST(renumbering_asks_once_for_each_number_in_use)
{
    LH_AUTO(sketch_deinit) struct sketch sketch = {0};
    add_roots(&sketch, 30);
    sketch_edge(&sketch, 25, sketch_child(&sketch, 21, 20, 500));
    sketch_child(&sketch, add_pair(&sketch, 15, 12, 8), 20, 500);
    sketch_block(&sketch, 13, 1);
    Lh__Holdings *holdings = sketch_holdings(&sketch, 1);
    struct calls calls = {.text = ""};
    struct holdings_numbering numbering = {next_label, next_group, next_root, &calls};
    assert_ok(holdings_renumber(holdings, numbering));
    assert_string_equal(calls.text,
                        "label12 label15 label20 root21 root25 group12 group15 group20 ");
    const Lh__Holdings__Group *group = holdings->groups[0];
    assert_int_equal(group->label, C);
    assert_int_equal(group->group, 7);
    assert_string_equal(steps_text(&group->owner, 1), "1B/6");
    assert_string_equal(steps_text(holdings->cycles[0]->members, 2), "1A/5 1B/6");
    const Lh__Holdings__Span *spans[] = {group->held_by[0], holdings->held[0],
                                         holdings->retainers[0]->span};
    for (size_t i = 0; i < LH_COUNT(spans); i++) {
        assert_path(spans[i], "1C/7");
        assert_int_equal(spans[i]->first_root, 3);
    }
    assert_int_equal(holdings->retained[0]->last_root, 4);
    numbering.root = refuse;
    assert_fails(holdings_renumber(holdings, numbering), LH_NOT_FOUND, "no root 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_of_a_million_nodes_need_no_stack),
        cmocka_unit_test(the_typical_path_is_the_deepest_of_the_heaviest_shape),
        cmocka_unit_test(many_groups_at_the_end_of_a_long_list_do_not_each_walk_it),
        cmocka_unit_test(a_heavy_root_stays_apart_from_the_array_beside_it),
        cmocka_unit_test(what_two_arrays_share_does_not_hide_what_each_retains),
        cmocka_unit_test(families_stay_apart_however_many_they_are),
        cmocka_unit_test(a_structure_is_one_retainer_whose_path_shows_its_holders),
        cmocka_unit_test(retainers_are_the_twenty_heaviest),
        cmocka_unit_test(lost_pairs_are_one_kind_of_cycle_that_owns_their_buffers),
        cmocka_unit_test(unsampled_members_of_a_cycle_count_for_the_commonest_group_of_their_label),
        cmocka_unit_test(a_light_kind_of_cycle_is_reported_if_a_group_has_it),
        cmocka_unit_test(renumbering_asks_once_for_each_number_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
