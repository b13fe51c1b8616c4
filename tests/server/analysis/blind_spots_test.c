// Verdicts and notes on processes whose sampling was off for part of their lives.
#include "server/analysis/diff.h"
#include "server/analysis/top.h"
#include "tests/server/analysis/simulator.h"

enum { SEEDS = 10 };

static const struct source leak = {"malloc;open_session;main", LEAKS, 0.5, 0};
static const struct source cache = {"malloc;cache_put;main", RANDOM_CACHE, 400, 2000};

static struct world paused_world(double window_s, double off_from_s, double off_until_s)
{
    return (struct world){.nodes = 4,
                          .snapshots = 64,
                          .window_s = window_s,
                          .youngest_s = 1,
                          .oldest_s = 1,
                          .off_from_s = off_from_s,
                          .off_until_s = off_until_s};
}

static void add_private_bytes(struct lh_fleet *fleet, int64_t bytes_per_s)
{
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct lh_history *process = &fleet->processes.items[i];
        for (size_t j = 0; j < process->snapshots.count; j++) {
            const struct lh_snapshot *snapshot = &process->snapshots.items[j];
            int64_t bytes = (1 << 30) + bytes_per_s * snapshot->age_ms / 1000;
            assert_ok(lh_counters_add(&fleet->arena, &process->counters, LH_COUNTER_PRIVATE, NULL,
                                      (struct lh_point){snapshot->time_unix_ms, (double)bytes}));
        }
    }
}

static void assert_finds_the_leak(struct world world, const char *note)
{
    const int64_t bytes_per_s = SIMULATED_SAMPLE_BYTES / 2;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, seed, world, leak);
        add_private_bytes(&fleet, bytes_per_s);
        Lh__LeaksReply *reply = judge(&fleet);
        assert_true(has_verdict(reply, "open_session", LH__VERDICT__LEAK));
        int64_t true_rate = world.nodes * bytes_per_s * 3600;
        assert_in_range(reply->findings[0]->fleet_bytes_per_hour, true_rate * 8 / 10,
                        true_rate * 12 / 10);
        assert_int_equal(reply->n_notes, 1);
        assert_contains(reply->notes[0], note);
    }
}

TEST(a_leak_does_not_level_off_when_sampling_stops)
{
    assert_finds_the_leak(paused_world(1000, 400, 2000),
                          "shop: sampling is off in 4 of 4 processes, so only the time until");
}

TEST(a_gap_changes_neither_the_verdict_nor_the_rate)
{
    assert_finds_the_leak(paused_world(1000, 100, 300), "sampling was off for a while");
    assert_finds_the_leak(paused_world(1000, 200, 700), "sampling was off for a while");
}

TEST(a_full_cache_is_no_leak_when_sampling_comes_back)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        AUTO_FLEET(fleet);
        SIMULATE(&fleet, seed, paused_world(1000, -1, 500), cache);
        add_private_bytes(&fleet, 0);
        assert_int_equal(count_verdicts(judge(&fleet), LH__VERDICT__LEAK), 0);
    }
}

TEST(a_process_that_never_sampled_is_not_judged)
{
    AUTO_FLEET(fleet);
    SIMULATE(&fleet, 1, paused_world(100, -1, 200), leak);
    Lh__LeaksReply *reply = judge(&fleet);
    assert_int_equal(reply->n_findings, 0);
    assert_contains(reply->notes[0], "no snapshot of this window was sampled");
}

TEST(top_and_diff_say_what_is_unseen)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"f", 10, 1});
    struct lh_snapshot *last = HOLD(&fleet, 2, {"f", 20, 2});
    last->attached = last->paused = true;
    Lh__TopReply *top;
    Lh__DiffReply *diff;
    assert_ok(top_compute(test_arena(), &fleet, &(Lh__TopQuery)LH__TOP_QUERY__INIT, &top));
    assert_ok(
        diff_between(test_arena(), &fleet, NULL, &(Lh__DiffQuery)LH__DIFF_QUERY__INIT, &diff));
    assert_int_equal(top->n_notes, 2);
    assert_int_equal(diff->n_notes, 2);
    assert_contains(top->notes[0], "blocks from before the attach are unseen");
    assert_contains(diff->notes[1], "Sampling is off, so new blocks are unseen");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_does_not_level_off_when_sampling_stops),
        cmocka_unit_test(a_gap_changes_neither_the_verdict_nor_the_rate),
        cmocka_unit_test(a_full_cache_is_no_leak_when_sampling_comes_back),
        cmocka_unit_test(a_process_that_never_sampled_is_not_judged),
        cmocka_unit_test(top_and_diff_say_what_is_unseen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
