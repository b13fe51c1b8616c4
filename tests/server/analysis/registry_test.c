#include "server/analysis/identity/lookup.h"
#include "tests/server/analysis/simulator.h"

#define AUTO_REGISTRY(name) LH_AUTO(registry_deinit) struct registry name = {.arena = test_arena()}

static int64_t now_unix_ms = EPOCH_UNIX_MS;

/// Sets the ids, and gives whether there was anything to store.
static bool identify(struct registry *registry, const sighting_list *sightings)
{
    uint32_t *ids = LH_NEW(test_arena(), uint32_t, sightings->count);
    assert_non_null(ids);
    now_unix_ms++;
    assert_ok(registry_identify(registry, sightings, (struct sighting_times){now_unix_ms, 0}, ids));
    for (size_t i = 0; i < sightings->count; i++) {
        sightings->items[i].finding->id = test_text("%s", finding_id_text(ids[i]).text);
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(ids[i], ids[j]);
    }
    bool is_changed = false;
    for (size_t i = 0; i < registry->known.count; i++) {
        is_changed |= registry->known.items[i].is_changed;
        registry->known.items[i].is_changed = false;
    }
    return is_changed;
}

/// A made-up query. Findings are separated by spaces; each is its site, in lower case if it is
/// level, and then a character for each stack, the heaviest first.
static sighting_list query_of(const char *findings)
{
    sighting_list sightings = {0};
    for (char *rest = test_text("%s", findings), *word; (word = strsep(&rest, " "));) {
        size_t count = strlen(word) - 1;
        struct stack_marks *stacks = LH_NEW(test_arena(), struct stack_marks, count);
        Lh__Finding *finding = lh_pb_new(test_arena(), &lh__finding__descriptor);
        assert_true(stacks && finding);
        for (size_t i = 0; i < count; i++)
            stacks[i] = (struct stack_marks){{word[i + 1], 1000 + word[i + 1]}};
        finding->service = "shop";
        finding->verdict = *word >= 'a' ? LH__VERDICT__LEVEL : LH__VERDICT__LEAK;
        finding->id = test_text("%02x0000", *word | 0x20);
        struct sighting sighting = {finding, test_text("%c", *word), *word | 0x20, stacks, count};
        assert_true(LH_PUSH(test_arena(), &sightings, sighting));
    }
    return sightings;
}

static char *ids_of(struct registry *registry, const char *findings)
{
    sighting_list sightings = query_of(findings);
    assert_true(sightings.count > 0);
    identify(registry, &sightings);
    char *ids = sightings.items[0].finding->id;
    for (size_t i = 1; i < sightings.count; i++)
        ids = test_text("%s %s", ids, sightings.items[i].finding->id);
    return ids;
}

TEST(id_outlives_a_changed_blame_and_a_narrower_selection)
{
    AUTO_REGISTRY(registry);
    assert_string_equal(ids_of(&registry, "A123 B45"), "610000 620000");
    assert_string_equal(ids_of(&registry, "C3 D54"), "610000 620000");
    assert_string_equal(ids_of(&registry, "E67"), "650000");
}

TEST(merged_bugs_take_the_older_id_and_get_their_own_back)
{
    AUTO_REGISTRY(registry);
    ids_of(&registry, "B2");
    ids_of(&registry, "A1");
    assert_string_equal(ids_of(&registry, "C12"), "620000");
    assert_string_equal(ids_of(&registry, "A1 B2"), "610000 620000");
    assert_string_equal(ids_of(&registry, "A1"), "610000");
}

TEST(in_a_split_the_heaviest_stack_keeps_the_id)
{
    AUTO_REGISTRY(registry);
    ids_of(&registry, "C123");
    assert_string_equal(ids_of(&registry, "A23 B1"), "610000 630000");
    assert_string_equal(ids_of(&registry, "A3"), "610000");
}

TEST(leak_that_seems_level_for_a_time_does_not_lose_its_id_to_a_cache)
{
    AUTO_REGISTRY(registry);
    ids_of(&registry, "A1");
    assert_string_equal(ids_of(&registry, "a231"), "610000");
    assert_contains(ids_of(&registry, "a23 A1"), " 610000");
}

TEST(cache_beside_a_leak_is_not_given_its_id)
{
    AUTO_REGISTRY(registry);
    ids_of(&registry, "A1");
    assert_string_not_equal(ids_of(&registry, "a23"), "610000");
}

TEST(id_of_another_service_is_not_reused_nor_one_that_another_finding_comes_with)
{
    AUTO_REGISTRY(registry);
    assert_non_null(lh_map_insert(&registry.taken, 0x610000));
    char *ids = ids_of(&registry, "A1 B2");
    assert_lacks(ids, "610000");
    assert_contains(ids, " 620000");
    assert_string_equal(ids_of(&registry, "A1 B2"), ids);
}

static char *random_query(uint64_t *dice)
{
    char words[5][16] = {""}, *query = NULL;
    for (int stack = '0'; stack <= '9'; stack++) {
        char *word = words[(size_t)(4.999 * simulator_uniform(dice))];
        size_t at = (size_t)((double)strlen(word) * simulator_uniform(dice));
        memmove(word + at + 1, word + at, strlen(word + at));
        word[at] = (char)stack;
    }
    for (size_t i = 0; i + 1 < LH_COUNT(words); i++) {
        int site = (i % 2 ? 'a' : 'A') + (int)(6 * simulator_uniform(dice));
        if (*words[i])
            query = test_text("%s%s%c%s", query ? query : "", query ? " " : "", site, words[i]);
    }
    return query ? query : "A0";
}

TEST(whatever_came_before_a_repeated_query_gets_the_same_ids)
{
    for (int seed = 1; seed <= test_rounds(200, 5000); seed++) {
        AUTO_REGISTRY(registry);
        uint64_t dice = (uint64_t)seed;
        for (int i = 0; i < 12; i++) {
            char *query = random_query(&dice), *first = ids_of(&registry, query);
            assert_string_equal(ids_of(&registry, query), first);
        }
    }
}

TEST(marks_are_bounded_and_a_repeat_stores_nothing)
{
    AUTO_REGISTRY(registry);
    sighting_list sightings = query_of("A12");
    for (uint64_t release = 0; release < LH_MAX_FINDING_MARKS; release++) {
        struct stack_marks stacks[] = {{{1, 2}}, {{10 + release, 100000 + release}}};
        sightings.items->stacks = stacks;
        assert_true(identify(&registry, &sightings));
        assert_false(identify(&registry, &sightings));
    }
    assert_int_equal(registry.known.count, 1);
    assert_int_equal(registry.known.items->marks.count, LH_MAX_FINDING_MARKS);
}

/// Of a simulated leak with this stack. `hashed` is the id that a file would give it.
static char *id_of_leak(struct registry *registry, const char *frames, bool is_named, char **hashed)
{
    AUTO_FLEET(fleet);
    struct world world = {
        .nodes = 4, .snapshots = 8, .window_s = 7200, .youngest_s = 3600, .oldest_s = 7200};
    SIMULATE(&fleet, 1, world, {frames, LEAKS, 0.02});
    const struct lh_stack *stack = lh_fleet_stack(&fleet, fixture_stack(&fleet, frames));
    for (uint32_t i = 0; is_named && i < stack->depth; i++)
        ((struct lh_frame *)stack->frames)[i].function = test_text("function_%u", i);
    sighting_list sightings = {0};
    Lh__LeaksReply *reply;
    assert_ok(sightings_judge(test_arena(), &fleet, &(Lh__LeaksQuery)LH__LEAKS_QUERY__INIT,
                              &sightings, &reply));
    assert_int_equal(reply->n_findings, 1);
    *hashed = reply->findings[0]->id;
    identify(registry, &sightings);
    return reply->findings[0]->id;
}

TEST(id_outlives_late_symbols_and_then_a_new_build)
{
    AUTO_REGISTRY(registry);
    char *hashed, *id = id_of_leak(&registry, "?10+4@v1;?80+8@v1", false, &hashed);
    assert_string_equal(id, hashed);
    assert_string_equal(id_of_leak(&registry, "?10+4@v1;?80+8@v1", true, &hashed), id);
    assert_string_not_equal(hashed, id);
    assert_string_equal(id_of_leak(&registry, "?20+6@v2;?90+2@v2", true, &hashed), id);
}

TEST(id_outlives_a_release_that_changes_callers_and_parameters)
{
    AUTO_REGISTRY(registry);
    char *hashed, *id = id_of_leak(&registry, "malloc;open(int);login;main", false, &hashed);
    assert_string_equal(
        id_of_leak(&registry, "malloc;open(int, bool);sign_in;main", false, &hashed), id);
    assert_string_not_equal(id_of_leak(&registry, "malloc;audit;login;main", false, &hashed), id);
}

TEST(lookup_takes_a_prefix_and_its_errors_say_what_exists)
{
    struct lh_label prefix;
    assert_ok(lookup_parse("7F3a", &prefix));
    assert_string_equal(prefix.text, "7f3a");
    assert_fails(lookup_parse("", &prefix), LH_USAGE, "not a finding's id");
    assert_fails(lookup_parse("1234567", &prefix), LH_USAGE, "6 hex digits");

    sighting_list sightings = query_of("b2 A1");
    lh_known_findings none = {0};
    size_t index;
    assert_ok(lookup_find("61", &sightings, &none, &index));
    assert_int_equal(index, 1);
    assert_fails(lookup_find("6", &sightings, &none, &index), LH_USAGE, "2 findings begin with 6");
    assert_fails(lookup_find("7", &sightings, &none, &index), LH_NOT_FOUND,
                 "610000 (leak in A of shop), 620000 (level in b of shop)");
}

TEST(remembered_id_leads_to_the_finding_that_took_it_in)
{
    AUTO_REGISTRY(registry);
    ids_of(&registry, "A1");
    sighting_list merged = query_of("C3 B21"), others = query_of("B2");
    size_t index;
    assert_ok(lookup_find("61", &merged, &registry.known, &index));
    assert_int_equal(index, 1);
    assert_fails(lookup_find("61", &others, &registry.known, &index), LH_NOT_FOUND, "--until");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(id_outlives_a_changed_blame_and_a_narrower_selection),
        cmocka_unit_test(merged_bugs_take_the_older_id_and_get_their_own_back),
        cmocka_unit_test(in_a_split_the_heaviest_stack_keeps_the_id),
        cmocka_unit_test(leak_that_seems_level_for_a_time_does_not_lose_its_id_to_a_cache),
        cmocka_unit_test(cache_beside_a_leak_is_not_given_its_id),
        cmocka_unit_test(
            id_of_another_service_is_not_reused_nor_one_that_another_finding_comes_with),
        cmocka_unit_test(whatever_came_before_a_repeated_query_gets_the_same_ids),
        cmocka_unit_test(marks_are_bounded_and_a_repeat_stores_nothing),
        cmocka_unit_test(id_outlives_late_symbols_and_then_a_new_build),
        cmocka_unit_test(id_outlives_a_release_that_changes_callers_and_parameters),
        cmocka_unit_test(lookup_takes_a_prefix_and_its_errors_say_what_exists),
        cmocka_unit_test(remembered_id_leads_to_the_finding_that_took_it_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
