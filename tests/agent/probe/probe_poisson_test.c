#include <math.h>

#include "agent/probe/poisson.h"
#include "base/hash.h"
#include "tests/support/check.h"

static const uint32_t means[] = {2, 3, 100, 4096, 512 << 10, LEDGER_MAX_SAMPLE_BYTES};

TEST(a_weight_is_the_block_over_its_chance_of_being_sampled)
{
    for (size_t i = 0; i < LH_COUNT(means); i++) {
        for (uint64_t bytes = 1; bytes < UINT64_C(1) << 40; bytes += bytes / 7 + 1) {
            double blocks = -1 / expm1(-(double)bytes / means[i]), want = blocks * (double)bytes;
            struct weight weight = poisson_weight(bytes, means[i]);
            assert_true(fabs((double)weight.bytes - want) <= 0.51 + want * 1e-8);
            assert_true(
                fabs(ldexp((double)weight.count, -LEDGER_COUNT_FRACTION_BITS) / blocks - 1) < 2e-5);
        }
    }
}

TEST(a_gap_is_the_exponential_quantile_of_its_random_number)
{
    for (size_t i = 0; i < LH_COUNT(means); i++) {
        for (uint64_t seed = 1; seed < 20000; seed++) {
            uint64_t random = lh_hash_mix(seed) >> seed % 32 | 1;
            double want = -log(ldexp((double)random, -64)) * means[i];
            double error = (double)poisson_gap(random, means[i]) - 0.5 - want;
            assert_true(fabs(error) <= 0.5 + means[i] * 1e-7);
        }
    }
}

TEST(the_extreme_random_numbers_give_sane_gaps)
{
    assert_int_equal(poisson_gap(UINT64_MAX, 4096), 1);
    assert_in_range(poisson_gap(0, LEDGER_MAX_SAMPLE_BYTES) / LEDGER_MAX_SAMPLE_BYTES, 44, 45);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_weight_is_the_block_over_its_chance_of_being_sampled),
        cmocka_unit_test(a_gap_is_the_exponential_quantile_of_its_random_number),
        cmocka_unit_test(the_extreme_random_numbers_give_sane_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
