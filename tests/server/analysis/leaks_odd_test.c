// Fleets that no probe would report, but that a file may hold.
#include <math.h>

#include "base/hash.h"
#include "tests/server/analysis/simulator.h"

static const char *const stacks[] = {
    "",
    "malloc",
    "main",
    "malloc;f;main",
    "malloc;f;f;f;g;main",
    "malloc;g#1@a;main@a",
    "malloc;g#2@a;main@a",
    "?10+4@lib;?20+4@app;__libc_start_main;?30+1@app",
};

static int64_t below(uint64_t *dice, int64_t limit)
{
    *dice = lh_hash_add(*dice, 1);
    return (int64_t)(*dice % (uint64_t)limit);
}

/// From 1 to 2^bits, with every order of magnitude as likely.
static int64_t any_size(uint64_t *dice, int bits)
{
    return 1 + below(dice, INT64_C(1) << below(dice, bits + 1));
}

static struct lh_row odd_row(struct lh_fleet *fleet, uint64_t *dice, size_t stack, int64_t bytes)
{
    struct lh_cohort *cohorts = LH_NEW(&fleet->arena, struct lh_cohort, LH_MAX_COHORTS);
    assert_non_null(cohorts);
    struct lh_row row = {.stack = fixture_stack(fleet, stacks[stack]),
                         .live_bytes = bytes,
                         .live_count = below(dice, 2) * any_size(dice, 40),
                         .samples = below(dice, 2) * any_size(dice, 40),
                         .inherited.bytes = below(dice, 8) ? 0 : below(dice, bytes + 1),
                         .cohorts = cohorts,
                         .cohort_count = below(dice, 2) ? LH_MAX_COHORTS : below(dice, 20)};
    for (size_t i = 0; i < row.cohort_count; i++)
        cohorts[i].bytes = (bytes - row.inherited.bytes) / row.cohort_count;
    return row;
}

static void add_odd_process(struct lh_fleet *fleet, uint64_t *dice)
{
    static const char *const names[] = {NULL, "a", "b"};
    struct lh_history *process = fixture_process(fleet, names[below(dice, 3)], 1);
    process->version = names[below(dice, 3)];
    process->ended = !below(dice, 4);
    int64_t count = any_size(dice, 7), gap_s = any_size(dice, 24), step_bytes = any_size(dice, 36);
    int64_t age_s = any_size(dice, 24) - 1;
    for (int64_t at = 1; at <= count; at++, age_s += gap_s) {
        struct lh_row rows[LH_COUNT(stacks)];
        for (size_t i = 0; i < LH_COUNT(stacks); i++)
            rows[i] = odd_row(fleet, dice, i, i % 2 ? at * step_bytes : any_size(dice, 44));
        struct lh_snapshot *snapshot =
            fixture_snapshot(fleet, process, (double)age_s, rows, LH_COUNT(rows) - below(dice, 2));
        snapshot->cohort_seconds = below(dice, 2) ? age_s / 20 : any_size(dice, 30);
        snapshot->sample_bytes = any_size(dice, 30) - 1;
        snapshot->final = !below(dice, 50);
    }
}

static void assert_sound(const Lh__Finding *finding)
{
    assert_true(finding->blame < LH_MAX(finding->n_frames, 1));
    assert_true(finding->nodes_growing <= finding->nodes_total);
    assert_true(finding->share_of_growth >= 0 && finding->share_of_growth <= 1);
    assert_true(isfinite(finding->share_freed));
    assert_int_equal(finding->n_caveats > 0, finding->verdict == LH__VERDICT__SUSPECT);
    if (finding->verdict == LH__VERDICT__LEAK)
        assert_true(finding->fleet_bytes_per_hour > 0 && finding->nodes_growing > 0);
    for (size_t i = 0; i < finding->n_evidence; i++) {
        assert_lacks(finding->evidence[i], "nan");
        assert_lacks(finding->evidence[i], "inf");
    }
}

TEST(figures_stay_sound_at_every_order_of_magnitude)
{
    size_t growing = 0;
    for (int seed = 0; seed < test_rounds(1000, 20000); seed++) {
        AUTO_FLEET(fleet);
        uint64_t dice = seed;
        for (int64_t count = any_size(&dice, 3); count > 0; count--)
            add_odd_process(&fleet, &dice);
        Lh__LeaksReply *reply = judge(&fleet);
        for (size_t i = 0; i < reply->n_findings; i++)
            assert_sound(reply->findings[i]);
        growing += count_verdicts(reply, LH__VERDICT__LEAK);
    }
    assert_true(growing > 0);
}

TEST(cohorts_that_end_long_before_the_snapshot_are_a_warm_up)
{
    struct lh_cohort cohorts[LH_MAX_COHORTS];
    for (size_t i = 0; i < LH_MAX_COHORTS; i++)
        cohorts[i] = (struct lh_cohort){1 << 20, 1000};
    for (int age_s = LH_MAX_COHORTS; age_s < 5000; age_s *= 4) {
        AUTO_FLEET(fleet);
        struct lh_row row = {.stack = fixture_stack(&fleet, "malloc;f;main"),
                             .live_bytes = LH_MAX_COHORTS * cohorts->bytes,
                             .samples = LH_MAX_COHORTS * cohorts->samples,
                             .cohorts = cohorts,
                             .cohort_count = LH_MAX_COHORTS};
        fixture_snapshot(&fleet, fixture_process(&fleet, "a", 1), age_s, &row, 1)->cohort_seconds =
            1;
        Lh__Verdict verdict = age_s == LH_MAX_COHORTS ? LH__VERDICT__LEAK : LH__VERDICT__LEVEL;
        assert_true(has_verdict(judge(&fleet), "f", verdict));
    }
}

TEST(steady_threads_and_a_small_mapping_are_not_called_large)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "node", 1);
    for (int age_s = 600; age_s <= 6000; age_s += 600)
        HOLD(&fleet, age_s, {"load_index;main", LH_GIB, 1000, LH__KIND__HEAP},
             {"map_table;main", LH_GIB, 1, LH__KIND__MMAP},
             {"map_page;main", 30 * LH_MIB, 1, LH__KIND__MMAP},
             {"start_pool;main", 8 * LH_GIB, 1024, LH__KIND__THREAD});
    Lh__LeaksReply *reply = judge(&fleet);
    assert_true(has_verdict(reply, "load_index", LH__VERDICT__LEVEL));
    assert_true(has_verdict(reply, "map_table", LH__VERDICT__LEVEL));
    assert_int_equal(reply->n_findings, 2);
}

TEST(a_collectors_growing_mappings_are_at_most_a_suspect)
{
    static const char *const mappers[] = {"reload@shop", "v8::base::OS::Allocate(void*)@node",
                                          "os::commit_memory@libjvm.so", "commit@libcoreclr.so"};
    struct lh_cohort cohorts[LH_MAX_COHORTS];
    for (size_t i = 0; i < LH_MAX_COHORTS; i++)
        cohorts[i] = (struct lh_cohort){10 * LH_MIB, 10};
    for (size_t i = 0; i < LH_COUNT(mappers); i++) {
        AUTO_FLEET(fleet);
        struct lh_row row = {.stack = fixture_stack(&fleet, test_text("%s;main", mappers[i])),
                             .kind = LH__KIND__MMAP,
                             .live_bytes = LH_MAX_COHORTS * cohorts->bytes,
                             .samples = LH_MAX_COHORTS * cohorts->samples,
                             .cohorts = cohorts,
                             .cohort_count = LH_MAX_COHORTS};
        struct lh_history *process = fixture_process(&fleet, "a", 1);
        fixture_snapshot(&fleet, process, LH_MAX_COHORTS, &row, 1)->cohort_seconds = 1;
        Lh__LeaksReply *reply = judge(&fleet);
        assert_true(has_verdict(reply, "main", i ? LH__VERDICT__SUSPECT : LH__VERDICT__LEAK));
        bool advises_types = false;
        for (size_t j = 0; j < reply->findings[0]->n_caveats; j++)
            advises_types |= strstr(reply->findings[0]->caveats[j], "--kind managed") != NULL;
        assert_int_equal(advises_types, strstr(mappers[i], "coreclr") != NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_stay_sound_at_every_order_of_magnitude),
        cmocka_unit_test(cohorts_that_end_long_before_the_snapshot_are_a_warm_up),
        cmocka_unit_test(steady_threads_and_a_small_mapping_are_not_called_large),
        cmocka_unit_test(a_collectors_growing_mappings_are_at_most_a_suspect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
