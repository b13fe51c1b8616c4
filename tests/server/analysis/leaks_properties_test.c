// Over many seeds and time scales, leaks are found and what is bounded is left alone.
#include "proto/pb.h"
#include "tests/server/analysis/simulator.h"

enum { SEEDS = 40, NEARLY_ALL = SEEDS - 2 };

#define STACK "malloc;site;main"

/// From seconds to weeks. Each test gives its times as shares of these.
static double scale_s(int seed)
{
    static const double scales_s[] = {30, 900, 40000, 1500000};
    return scales_s[seed % LH_COUNT(scales_s)];
}

static const struct world one_process = {1, 30, 0.97, 0.02, 0.03};
static const struct world exact_process = {1, 30, 0.97, 0.02, 0.03, .exact = true};
static const struct world watched = {8, 25, 0.6, 0.1, 0.5};
static const struct world watched_without_ages = {8, 25, 0.6, 0.1, 0.5, .no_cohorts = true};
static const struct world one_snapshot = {20, 1, 0, 0.6, 1.4};

/// In how many seeds the sources give a leak. A leak's amount is its samples in one scale.
static int count_leaks(struct world shape, struct source first, struct source second)
{
    int count = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        double scale = scale_s(seed);
        struct world world = shape;
        world.window_s *= scale;
        world.youngest_s *= scale;
        world.oldest_s *= scale;
        struct source sources[3] = {first, second};
        for (size_t i = 0; i < 2; i++) {
            sources[i].period_s *= scale;
            sources[i].amount /= sources[i].behaviour >= LEAKS ? scale : 1;
        }
        AUTO_FLEET(fleet);
        simulate(&fleet, seed, world, sources);
        count += count_verdicts(judge(&fleet), LH__VERDICT__LEAK) > 0;
    }
    return count;
}

#define LEAKS_IN(world, ...)                                                                       \
    count_leaks(world, (struct source){STACK, __VA_ARGS__}, (struct source){.frames = NULL})
#define assert_found(count) assert_in_range(count, NEARLY_ALL, SEEDS)

TEST(a_steady_leak_is_found_in_every_kind_of_data)
{
    assert_found(LEAKS_IN(one_process, LEAKS, 40));
    assert_found(LEAKS_IN(exact_process, LEAKS, 2000));
    assert_found(LEAKS_IN(watched_without_ages, LEAKS, 20));
}

TEST(a_leak_too_faint_for_one_node_is_found_by_twenty)
{
    struct world alone = one_snapshot;
    alone.nodes = 1;
    assert_int_equal(LEAKS_IN(alone, LEAKS, 3), 0);
    assert_found(LEAKS_IN(one_snapshot, LEAKS, 3));
}

TEST(late_bursty_and_stepped_leaks_are_found)
{
    struct world many = watched;
    many.nodes = 40;
    assert_found(LEAKS_IN(watched, LEAKS_FROM, 40, 0.25));
    assert_found(LEAKS_IN(watched, LEAKS_IN_BURSTS, 200, 0.05));
    assert_found(LEAKS_IN(many, DOUBLES, 300));
}

TEST(a_leak_is_found_in_a_stack_that_is_busy_or_warms_up)
{
    struct source leak = {STACK, LEAKS, 40};
    assert_found(count_leaks(watched, leak, (struct source){STACK, RANDOM_CACHE, 100, 0.03}));
    assert_found(count_leaks(watched, leak, (struct source){STACK, WARMS_UP, 200, 0.02}));
}

TEST(what_is_bounded_is_no_leak_in_any_kind_of_data)
{
    const struct world worlds[] = {one_process, exact_process, watched, watched_without_ages,
                                   one_snapshot};
    for (size_t i = 0; i < LH_COUNT(worlds); i++) {
        assert_int_equal(LEAKS_IN(worlds[i], START_UP, 100), 0);
        assert_int_equal(LEAKS_IN(worlds[i], FILLS, 60, 0.35), 0);
        assert_int_equal(LEAKS_IN(worlds[i], WARMS_UP, 300, 0.1), 0);
        assert_int_equal(LEAKS_IN(worlds[i], QUEUE, 60, 0.3), 0);
        assert_int_equal(LEAKS_IN(worlds[i], RANDOM_CACHE, 60, 0.1), 0);
        assert_int_equal(LEAKS_IN(worlds[i], FOLLOWS_LOAD, 15, 0.3), 0);
        assert_int_equal(LEAKS_IN(worlds[i], RELOADS, 60, 0.15), 0);
        assert_int_equal(LEAKS_IN(worlds[i], ONE_OFF, 100, 0.3), 0);
    }
}

TEST(a_cache_with_blocks_of_every_age_is_given_away_by_their_deaths)
{
    assert_int_equal(LEAKS_IN(one_process, RANDOM_CACHE, 64, 0.4), 0);
    assert_int_equal(LEAKS_IN(exact_process, RANDOM_CACHE, 2000, 2), 0);
}

TEST(a_thousand_thin_caches_make_no_discovery)
{
    AUTO_FLEET(fleet);
    static struct source sources[1001];
    for (int i = 0; i < 1000; i++)
        sources[i] = (struct source){test_text("malloc;site%d;main", i), WARMS_UP, 25, 4};
    simulate(&fleet, 1, (struct world){1, 1, 0, 30, 30}, sources);
    assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), 0);
}

TEST(the_same_fleet_gives_the_same_bytes)
{
    AUTO_FLEET(fleet);
    struct source sources[61] = {0};
    for (int i = 0; i < 60; i++)
        sources[i] = (struct source){test_text("malloc;f%d;g%d;main", i % 7, i % 11),
                                     i % 3 ? LEAKS : QUEUE, i % 3 ? 0.1 : 5, 3};
    simulate(&fleet, 1, (struct world){3, 30, 29, 1, 20}, sources);
    Lh__LeaksReply *reply = judge(&fleet);
    assert_true(reply->n_findings > 1);
    struct lh_bytes first, second;
    assert_ok(lh_pb_pack(test_arena(), &reply->base, &first));
    assert_ok(lh_pb_pack(test_arena(), &judge(&fleet)->base, &second));
    assert_int_equal(first.len, second.len);
    assert_memory_equal(first.data, second.data, first.len);
}

TEST(two_threads_give_the_very_answer_of_one)
{
    struct world world = {8, 25, 600, 100, 500};
    struct source sources[13] = {0};
    for (size_t i = 0; i + 1 < LH_COUNT(sources); i++) {
        const char *stack = test_text("malloc;site%zu;main", i);
        sources[i] =
            i % 3 ? (struct source){stack, LEAKS, 0.05} : (struct source){stack, QUEUE, 60, 30};
    }
    AUTO_FLEET(fleet);
    simulate(&fleet, 1, world, sources);
    struct lh_bytes answers[2] = {0};
    for (size_t i = 0; i < LH_COUNT(answers); i++) {
        fleet.may_use_two_threads = i;
        const Lh__LeaksReply *reply = judge(&fleet);
        assert_int_equal(count_verdicts(reply, LH__VERDICT__LEAK), 8);
        assert_ok(lh_pb_pack(test_arena(), &reply->base, &answers[i]));
    }
    assert_int_equal(answers[0].len, answers[1].len);
    assert_memory_equal(answers[0].data, answers[1].data, answers[0].len);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_leak_is_found_in_every_kind_of_data),
        cmocka_unit_test(a_leak_too_faint_for_one_node_is_found_by_twenty),
        cmocka_unit_test(late_bursty_and_stepped_leaks_are_found),
        cmocka_unit_test(a_leak_is_found_in_a_stack_that_is_busy_or_warms_up),
        cmocka_unit_test(what_is_bounded_is_no_leak_in_any_kind_of_data),
        cmocka_unit_test(a_cache_with_blocks_of_every_age_is_given_away_by_their_deaths),
        cmocka_unit_test(a_thousand_thin_caches_make_no_discovery),
        cmocka_unit_test(the_same_fleet_gives_the_same_bytes),
        cmocka_unit_test(two_threads_give_the_very_answer_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
