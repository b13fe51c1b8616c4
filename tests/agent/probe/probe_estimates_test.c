// Over many processes, each with a seed of its own, estimates must have the mean and the spread
// that Poisson sampling gives.
#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "tests/agent/probe/watched.h"

enum { TURNS = 16, SAMPLES_A_TURN = 32, MOST_DEVIATIONS = 5 };

/// They take turns, so a large block often follows small ones on the same countdown.
static const struct site {
    const char *step, *function;
    double size_in_means;
} sites[] = {
    {"lose", "lose", 1.0 / 256},  {"memalign", "by_memalign", 4},
    {"keep", "keep", 0.1},        {"realloc", "by_realloc", 1},
    {"calloc", "by_calloc", 0.5}, {"posix_memalign", "by_posix_memalign", 2},
};

struct errors {
    double sum, sum_of_squares; // in standard deviations
};

static int64_t block_bytes(const struct site *site, int64_t mean)
{
    return (int64_t)(site->size_in_means * (double)mean) / 8 * 8;
}

static int64_t blocks_a_turn(const struct site *site)
{
    return (int64_t)(SAMPLES_A_TURN / fmin(site->size_in_means, 1));
}

static void add_one_process(int64_t mean, struct errors errors[LH_COUNT(sites)])
{
    struct child_options options = {.environment =
                                        WORDS(test_text("LEAKHOUND_SAMPLE_BYTES=%" PRId64, mean))};
    struct watched subject = watch_start(WORDS(test_built("tests/heap_subject")), options);
    for (int turn = 0; turn < TURNS; turn++)
        for (const struct site *site = sites; site < sites + LH_COUNT(sites); site++)
            child_write(&subject.child, test_text("%s %" PRId64 " %" PRId64 "\n", site->step,
                                                  blocks_a_turn(site), block_bytes(site, mean)));
    lh_close(&subject.child.input);
    take_ledger(&subject);
    finish(&subject);
    for (size_t i = 0; i < LH_COUNT(sites); i++) {
        double bytes = (double)block_bytes(&sites[i], mean);
        double count = (double)(TURNS * blocks_a_turn(&sites[i]));
        double chance = -expm1(-bytes / (double)mean);
        double estimate = (double)allocated_in(subject.ledger, sites[i].function).bytes;
        double error = (estimate - count * bytes) / (bytes * sqrt(count * (1 - chance) / chance));
        errors[i].sum += error;
        errors[i].sum_of_squares += error * error;
    }
    ledger_reader_destroy(subject.ledger);
}

static void check_mean(int64_t mean)
{
    int seeds = test_rounds(40, 1000);
    struct errors errors[LH_COUNT(sites)] = {0};
    for (int seed = 0; seed < seeds; seed++)
        add_one_process(mean, errors);
    double squares = 0;
    for (size_t i = 0; i < LH_COUNT(sites); i++) {
        double bias = errors[i].sum / sqrt(seeds);
        if (fabs(bias) > MOST_DEVIATIONS)
            fail_msg("blocks of %" PRId64 " bytes are off by %.1f standard errors",
                     block_bytes(&sites[i], mean), bias);
        squares += errors[i].sum_of_squares - errors[i].sum * errors[i].sum / seeds;
    }
    // Seeds that were all alike would give no spread, and sampling by calls too much.
    size_t site_count = LH_COUNT(sites);
    double degrees = (seeds - 1.0) * (double)site_count, variance = squares / degrees;
    if (fabs(log(variance)) > (MOST_DEVIATIONS + 1) * sqrt(2 / degrees))
        fail_msg("the variance is %.2f of what it should be", variance);
}

TEST(estimates_are_unbiased_over_many_seeds_and_sizes_at_a_small_mean)
{
    check_mean(2 * LH_KIB);
}

TEST(estimates_are_unbiased_over_many_seeds_and_sizes_at_a_large_mean)
{
    check_mean(32 * LH_KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_are_unbiased_over_many_seeds_and_sizes_at_a_small_mean),
        cmocka_unit_test(estimates_are_unbiased_over_many_seeds_and_sizes_at_a_large_mean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
