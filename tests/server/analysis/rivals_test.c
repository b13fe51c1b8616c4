// Leaks beside caches that only seem to grow, because the probe came late.
#include "tests/server/analysis/simulator.h"

enum { NODES = 6, SECONDS = 30, SEEDS = 20 };

/// In samples a second. Until a slow cache has turned over, it is sampled as a leak would be.
struct mix {
    double leak, other;
    bool other_leaks;
    int64_t leaking_nodes;
    double overhead; // of private bytes over the heap's
};

static Lh__LeaksReply *judge_mix(struct mix mix, uint64_t seed)
{
    const struct world world = {.nodes = NODES,
                                .snapshots = SECONDS,
                                .window_s = SECONDS - 1,
                                .youngest_s = 0.5,
                                .oldest_s = 1,
                                .attached = true};
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, seed, world,
             {"malloc;open_session;main", LEAKS, mix.leak, .only_nodes = mix.leaking_nodes},
             {"malloc;other;main", LEAKS, mix.other});
    for (size_t i = 0; i < fleet.processes.count; i++) {
        bool leaks = !mix.leaking_nodes || (int64_t)i < mix.leaking_nodes;
        double bytes_per_s = ((leaks ? mix.leak : 0) + (mix.other_leaks ? mix.other : 0)) *
                             SIMULATED_SAMPLE_BYTES * (1 + mix.overhead);
        for (int64_t at_s = 0; at_s < SECONDS; at_s++) {
            struct lh_point point = {EPOCH_UNIX_MS + 1000 * at_s, 1e9 + bytes_per_s * (double)at_s};
            assert_ok(lh_counters_add(&fleet.arena, &fleet.processes.items[i].counters,
                                      LH_COUNTER_PRIVATE, NULL, point));
        }
    }
    return judge(&fleet);
}

static void assert_leaks(struct mix mix, int session_seeds, int other_seeds)
{
    int session = 0, other = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        Lh__LeaksReply *reply = judge_mix(mix, seed);
        session += has_verdict(reply, "open_session", LH__VERDICT__LEAK);
        other += has_verdict(reply, "other", LH__VERDICT__LEAK);
    }
    assert_int_equal(session, session_seeds);
    assert_int_equal(other, other_seeds);
}

TEST(a_leak_does_not_vouch_for_the_cache_beside_it)
{
    const double cache_rates[] = {0.5, 2, 5, 16, 50};
    for (size_t i = 0; i < LH_COUNT(cache_rates); i++) {
        assert_leaks((struct mix){.leak = 10, .other = cache_rates[i]}, SEEDS, 0);
        assert_leaks((struct mix){.leak = 10, .other = cache_rates[i], .overhead = 0.05}, SEEDS, 0);
    }
}

TEST(the_cache_is_explained_and_takes_no_share_of_the_growth)
{
    Lh__LeaksReply *reply = judge_mix((struct mix){.leak = 10, .other = 15}, 1);
    assert_true(finding_through(reply, "open_session")->share_of_growth > 0.9);
    assert_false(finding_through(reply, "other")->has_share_of_growth);
    assert_contains(finding_through(reply, "other")->caveats[0], "likely a cache");
}

TEST(of_two_suspects_the_one_that_fits_private_bytes_comes_before_the_faster)
{
    int first = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        Lh__LeaksReply *reply = judge_mix((struct mix){.leak = 40, .other = 44}, seed);
        assert_true(has_verdict(reply, "open_session", LH__VERDICT__SUSPECT));
        first += reply->findings[0] == finding_through(reply, "open_session");
    }
    assert_int_equal(first, SEEDS);
}

TEST(two_leaks_that_private_bytes_both_show_are_both_named)
{
    assert_leaks((struct mix){.leak = 10, .other = 10, .other_leaks = true}, SEEDS, SEEDS);
    assert_leaks((struct mix){.leak = 10, .other = 4, .other_leaks = true}, SEEDS, SEEDS);
}

TEST(at_the_same_rate_only_nodes_that_do_not_grow_tell_which_is_the_cache)
{
    assert_leaks((struct mix){.leak = 10, .other = 10}, 0, 0);
    assert_leaks((struct mix){.leak = 10, .other = 10, .leaking_nodes = 4}, SEEDS, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_does_not_vouch_for_the_cache_beside_it),
        cmocka_unit_test(the_cache_is_explained_and_takes_no_share_of_the_growth),
        cmocka_unit_test(of_two_suspects_the_one_that_fits_private_bytes_comes_before_the_faster),
        cmocka_unit_test(two_leaks_that_private_bytes_both_show_are_both_named),
        cmocka_unit_test(at_the_same_rate_only_nodes_that_do_not_grow_tell_which_is_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
