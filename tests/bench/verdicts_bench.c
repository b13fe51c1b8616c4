// Scores the verdict on simulated services, for the figures in docs/verdicts.md.
#include <stdio.h>

#include "tests/server/analysis/trials.h"

/// The property tests use the seeds below these.
enum { FIRST_SEED = 1000, SEEDS = 60, HEADLINE_SEEDS = 10 };

static void print_row(const char *name, struct score *score)
{
    struct totals totals = score_totals(score);
    printf("%-14s %6d %6d %8d %7d", name, totals.planted, totals.found, score->healthy,
           totals.false_alarms);
    if (score->rate_errors.count)
        printf(" %10.1f%% %8.1f%%", 100 * totals.median_rate_error, 100 * totals.coverage);
    printf("\n");
    for (int i = 0; i < TRIAL_LEAKS; i++)
        if (score->found[i] < score->planted[i])
            printf("    missed: %s, %d of %d\n", trial_leak_name(i),
                   score->planted[i] - score->found[i], score->planted[i]);
    for (int i = 0; i < TRIAL_HEALTHY; i++)
        if (score->alarms[i])
            printf("    false alarm: %s, %d\n", trial_healthy_name(i), score->alarms[i]);
    if (score->repeated)
        printf("    false alarm: a bug reported again, %d\n", score->repeated);
}

static void add_score(struct score *sum, const struct score *part)
{
    for (int i = 0; i < TRIAL_LEAKS; i++) {
        sum->planted[i] += part->planted[i];
        sum->found[i] += part->found[i];
    }
    for (int i = 0; i < TRIAL_HEALTHY; i++)
        sum->alarms[i] += part->alarms[i];
    for (size_t i = 0; i < part->rate_errors.count; i++)
        assert_true(LH_PUSH(test_arena(), &sum->rate_errors, part->rate_errors.items[i]));
    sum->healthy += part->healthy;
    sum->repeated += part->repeated;
    sum->covered += part->covered;
}

TEST(fleets)
{
    printf("Fleet           Leaks  Found  Healthy  Alarms  Rate error  Covered\n");
    struct score all = {0};
    for (int fleet = 0; fleet < TRIAL_FLEETS; fleet++) {
        struct score score = {0};
        for (int seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++)
            trial_run(fleet, seed, &score);
        print_row(trial_fleet_name(fleet), &score);
        add_score(&all, &score);
    }
    print_row("all", &all);
    struct totals totals = score_totals(&all);
    printf("precision %.4f (target 0.99), recall %.4f (target 0.96)\n", totals.precision,
           totals.recall);
    assert_true(totals.precision >= 0.99 && totals.recall >= 0.96);
    assert_true(totals.median_rate_error <= 0.1 && totals.coverage >= 0.9);
}

TEST(headline)
{
    int from_an_hour = 0, from_one = 0;
    for (int seed = FIRST_SEED; seed < FIRST_SEED + HEADLINE_SEEDS; seed++) {
        from_an_hour += trial_run_headline(13, seed);
        from_one += trial_run_headline(1, seed);
    }
    printf("400 MB a week on 40 GB, first and alone in %d services: %d from an hour, %d from\n"
           "one snapshot a node\n",
           HEADLINE_SEEDS, from_an_hour, from_one);
    assert_int_equal(from_an_hour + from_one, 2 * HEADLINE_SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(fleets), cmocka_unit_test(headline)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
