// Series of exact snapshots without cohorts, as UMDH and SOS give.
#include <math.h>

#include "base/hash.h"
#include "tests/server/analysis/simulator.h"

enum { BLOCK_BYTES = 64, SEEDS = 20 };

/// The blocks at a share of the window.
typedef double curve_fn(double share);

static Lh__LeaksReply *judge_curve(curve_fn *blocks_at, int snapshots, double noise, uint64_t seed)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "web-1", 4211);
    for (int i = 0; i < snapshots; i++) {
        double dice = (double)(lh_hash_add(seed, i) % 2001) / 1000 - 1;
        int64_t blocks = llround(blocks_at((double)i / (snapshots - 1)) * (1 + noise * dice));
        HOLD(&fleet, 600 * i, {"malloc;keep;main", blocks * BLOCK_BYTES, blocks});
    }
    return judge(&fleet);
}

static double fills_fast(double share)
{
    return 80000 * -expm1(-share / 0.25);
}

static double fills_slowly(double share)
{
    return 80000 * -expm1(-share / 0.5);
}

static double leaks_under_a_warm_up(double share)
{
    return 8000 * -expm1(-share / 0.05) + 3000 * share;
}

static double stays_level(LH_UNUSED double share)
{
    return 5000;
}

static double leaks_eight_blocks(double share)
{
    return 8 * share;
}

TEST(the_tail_of_a_cache_that_is_filling_is_no_leak)
{
    for (int seed = 0; seed < SEEDS; seed++)
        for (int snapshots = 7; snapshots < 100; snapshots *= 2) {
            assert_false(count_verdicts(judge_curve(fills_fast, snapshots, 0.0005 * seed, seed),
                                        LH__VERDICT__LEAK));
            assert_false(count_verdicts(judge_curve(fills_slowly, snapshots, 0.0005 * seed, seed),
                                        LH__VERDICT__LEAK));
        }
}

TEST(a_warm_up_does_not_hide_the_leak_under_it)
{
    for (int snapshots = 12; snapshots < 100; snapshots *= 2)
        assert_true(has_verdict(judge_curve(leaks_under_a_warm_up, snapshots, 0, 0), "keep",
                                LH__VERDICT__LEAK));
}

TEST(ups_and_downs_are_no_leak)
{
    for (int seed = 0; seed < 20 * SEEDS; seed++)
        assert_false(count_verdicts(judge_curve(stays_level, 7, 0.5, seed), LH__VERDICT__LEAK));
}

TEST(thin_evidence_does_not_ask_for_closer_sampling)
{
    Lh__LeaksReply *reply = judge_curve(leaks_eight_blocks, 9, 0, 0);
    assert_true(has_verdict(reply, "keep", LH__VERDICT__SUSPECT));
    assert_contains(reply->findings[0]->caveats[0], "Too few allocations");
    assert_lacks(reply->findings[0]->caveats[0], "--sample-bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tail_of_a_cache_that_is_filling_is_no_leak),
        cmocka_unit_test(a_warm_up_does_not_hide_the_leak_under_it),
        cmocka_unit_test(ups_and_downs_are_no_leak),
        cmocka_unit_test(thin_evidence_does_not_ask_for_closer_sampling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
