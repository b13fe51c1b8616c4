// Samples simulated heaps block by block, as the probe does, and counts how often `diff` is fooled.
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "proto/size_class.h"
#include "server/analysis/diff.h"
#include "tests/server/analysis/fixtures.h"

enum { GAP = 512 << 10, STACKS = 400, FIRST_AGE_S = 100, COHORT_S = 64 };

/// Each stack is one trial. It holds `kept` blocks throughout; `before` others are freed between
/// the snapshots, and `after` are born.
struct scene {
    const char *name;
    double block_bytes;
    int kept, before, after;
    int64_t gaps[2];  // 0 is GAP
    int processes[2]; // of two versions; 0 is one process at two times
    enum { WITH_EVERYTHING, WITHOUT_FREES, WITHOUT_COHORTS, WITH_BYTES_ALONE } detail;
    bool is_soon; // the second snapshot falls in the first's cohort
};

static uint64_t seed;

static double uniform(void)
{
    return ((double)(lh_hash_mix(seed += 0x9e3779b97f4a7c15) >> 11) + 0.5) * 0x1p-53;
}

struct sampled {
    double bytes, count;
    int64_t samples;
};

static struct sampled sample(const struct scene *scene, int blocks, int side)
{
    double gap = scene->gaps[side] ? (double)scene->gaps[side] : GAP;
    double chance = gap == 1 ? 1 : -expm1(-scene->block_bytes / gap);
    int64_t samples = chance == 1 ? blocks : 0;
    for (double at = 0; chance < 1 && (at += floor(log(uniform()) / log1p(-chance)) + 1) <= blocks;)
        samples++;
    return (struct sampled){(double)samples * scene->block_bytes / chance, (double)samples / chance,
                            samples};
}

static struct lh_row row_of(struct lh_fleet *fleet, const struct scene *scene, int stack,
                            struct sampled kept, struct sampled young, int young_cohort)
{
    struct lh_cohort *cohorts = LH_NEW(&fleet->arena, struct lh_cohort, LH_MAX_COHORTS);
    assert_non_null(cohorts);
    cohorts[0] = (struct lh_cohort){llround(kept.bytes), kept.samples};
    cohorts[young_cohort] = (struct lh_cohort){llround(young.bytes), young.samples};
    char name[16];
    snprintf(name, sizeof name, "f%d", stack);
    return (struct lh_row){
        .stack = fixture_stack(fleet, name),
        .size_class = lh_size_class_of((uint64_t)scene->block_bytes),
        .live_bytes = cohorts[0].bytes + cohorts[young_cohort].bytes,
        .live_count = scene->detail == WITH_BYTES_ALONE ? 0 : llround(kept.count + young.count),
        .samples = kept.samples + young.samples,
        .cohorts = cohorts,
        .cohort_count = scene->detail < WITHOUT_COHORTS ? LH_MAX_COHORTS : 0};
}

static void take(struct lh_fleet *fleet, const struct scene *scene, int side, int age_s,
                 const struct lh_row *rows)
{
    struct lh_history *process = &fleet->processes.items[fleet->processes.count - 1];
    struct lh_snapshot *snapshot = fixture_snapshot(fleet, process, age_s, rows, STACKS);
    snapshot->sample_bytes = scene->gaps[side] ? scene->gaps[side] : GAP;
    snapshot->cohort_seconds = scene->detail < WITHOUT_COHORTS ? COHORT_S : 0;
}

static void play_times(struct lh_fleet *fleet, const struct scene *scene)
{
    static struct lh_row first[STACKS], second[STACKS];
    int second_age_s = scene->is_soon ? FIRST_AGE_S + 1 : 10 * FIRST_AGE_S;
    for (int i = 0; i < STACKS; i++) {
        struct sampled kept = sample(scene, scene->kept, 0), gone = sample(scene, scene->before, 0);
        first[i] = row_of(fleet, scene, i, kept, gone, FIRST_AGE_S / COHORT_S);
        second[i] =
            row_of(fleet, scene, i, kept, sample(scene, scene->after, 1), second_age_s / COHORT_S);
        if (scene->detail == WITH_EVERYTHING || scene->detail == WITHOUT_COHORTS)
            second[i].freed_samples = gone.samples;
    }
    fixture_process(fleet, "a", 1);
    take(fleet, scene, 0, FIRST_AGE_S, first);
    take(fleet, scene, 1, second_age_s, second);
}

static void play_versions(struct lh_fleet *fleet, const struct scene *scene)
{
    static struct lh_row rows[STACKS];
    for (int side = 0; side < 2; side++) {
        for (int pid = 1; pid <= scene->processes[side]; pid++) {
            for (int i = 0; i < STACKS; i++)
                rows[i] = row_of(fleet, scene, i, sample(scene, scene->kept, side),
                                 sample(scene, side ? scene->after : scene->before, side), 1);
            fixture_process(fleet, "a", pid)->version = side ? "2" : "1";
            take(fleet, scene, side, FIRST_AGE_S, rows);
        }
    }
}

struct score {
    double marked_real; // the share of the stacks
    double spread;      // of the errors, in the deviations that the margins claim
};

static struct score play(const struct scene *scene)
{
    int rounds = test_rounds(10, 250);
    double real = 0, squared_errors = 0, claimed = 0, listed = 0;
    double truth = (scene->after - scene->before) * scene->block_bytes;
    for (int round = 0; round < rounds; round++) {
        AUTO_FLEET(fleet);
        Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
        Lh__DiffReply *reply;
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        if (scene->processes[0]) {
            query.from_version = "1";
            query.to_version = "2";
            play_versions(&fleet, scene);
            assert_ok(diff_between(&arena, &fleet, &fleet, &query, &reply));
        } else {
            play_times(&fleet, scene);
            assert_ok(diff_between(&arena, &fleet, NULL, &query, &reply));
        }
        for (size_t i = 0; i < reply->n_stacks; i++) {
            const Lh__DiffStack *stack = reply->stacks[i];
            assert_true(stack->has_within_noise);
            real += !stack->within_noise;
            squared_errors += pow((double)stack->delta_bytes - truth, 2);
            claimed += pow((double)stack->noise_bytes / 3, 2);
            listed++;
        }
    }
    assert_true(listed > 0);
    struct score score = {real / (rounds * STACKS),
                          claimed ? sqrt(squared_errors / (rounds * STACKS) / (claimed / listed))
                                  : 0};
    print_message("%-44s %6.2f%% real, spread %.2f\n", scene->name, 100 * score.marked_real,
                  score.spread);
    return score;
}

/// Three deviations let 0.27% through; the rest is room for chance.
#define MOST_FALSE 0.006

TEST(with_many_samples_the_margin_is_three_true_deviations)
{
    static const struct scene scenes[] = {
        {"turnover", 1000, 0, 50000, 50000},
        {"turnover beside ten times as much kept", 1000, 500000, 50000, 50000},
        {"the same, within one cohort", 1000, 500000, 50000, 50000, .is_soon = true},
        {"the same, with no count of frees", 1000, 500000, 50000, 50000, .detail = WITHOUT_FREES},
        {"the same, with no cohorts", 1000, 500000, 50000, 50000, .detail = WITHOUT_COHORTS},
        {"turnover, with bytes alone", 1000, 0, 50000, 50000, .detail = WITH_BYTES_ALONE},
        {"turnover of blocks as large as the gap", GAP, 0, 600, 600},
        {"turnover while the gap narrows", 1000, 100000, 50000, 50000, {GAP, GAP / 8}},
        {"versions, 1 process each", 1000, 50000, .processes = {1, 1}},
        {"versions, 12 processes and 2", 1000, 25000, .processes = {12, 2}},
        {"versions, exact and sampled", 1000, 100000, .gaps = {1, GAP}, .processes = {1, 1}},
    };
    for (size_t i = 0; i < LH_COUNT(scenes); i++) {
        struct score score = play(&scenes[i]);
        assert_true(score.marked_real <= MOST_FALSE);
        assert_true(score.spread > 0.9 && score.spread < 1.05);
    }
}

TEST(few_samples_and_large_blocks_do_not_pass_for_changes)
{
    static const struct scene scenes[] = {
        {"one sample a side", 1000, 0, 500, 500},
        {"five samples a side", 1000, 0, 2500, 2500},
        {"one block of 1.2 MiB, replaced", 2.4 * GAP, 0, 1, 1},
        {"three blocks of 1.5 MiB, replaced", 3 * GAP, 0, 3, 3},
        {"ten blocks of 2 MiB, replaced", 4 * GAP, 0, 10, 10},
        {"the same, with bytes alone", 4 * GAP, 0, 10, 10, .detail = WITH_BYTES_ALONE},
        {"versions, little held, 30 processes and 1", 1000, 400, .processes = {30, 1}},
        {"versions, little held, exact and sampled", 1000, 100, .gaps = {1, GAP},
         .processes = {1, 1}},
        {"versions, one large block, exact and sampled", 3 * GAP, 1, .gaps = {1, GAP},
         .processes = {1, 1}},
        {"little turnover, then exact", 1000, 0, 300, 300, {GAP, 1}},
    };
    for (size_t i = 0; i < LH_COUNT(scenes); i++)
        assert_true(play(&scenes[i]).marked_real <= MOST_FALSE);
}

TEST(real_changes_are_marked_as_real)
{
    static const struct scene scenes[] = {
        {"10 MB more on 1 GB that is kept", 1000, 1000000, 0, 10000},
        {"one block of 8 MiB more", 16 * GAP, 5, 0, 1},
        {"one byte more, exact", 1, 1000, 100, 101, {1, 1}},
        {"versions, 20 MB to 26 MB, 20 processes each", 1000, 20000, 0, 6000,
         .processes = {20, 20}},
    };
    for (size_t i = 0; i < LH_COUNT(scenes); i++)
        assert_true(play(&scenes[i]).marked_real >= 0.98);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_many_samples_the_margin_is_three_true_deviations),
        cmocka_unit_test(few_samples_and_large_blocks_do_not_pass_for_changes),
        cmocka_unit_test(real_changes_are_marked_as_real),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
