#include "agent/probe/poisson.h"

typedef unsigned __int128 wide;

enum {
    LOG_BITS = 32,     // after the point, in a logarithm
    CHANCE_BITS = 63,  // likewise, in a probability
    CERTAIN_FROM = 32, // a block of this many means is missed once in 10^14 times
    SMALL_BLOCKS_PER_MEAN = 32,
    HALVINGS = 10,
    SERIES_TERMS = 6,
    LOG_TERMS = 7,
};

#define CERTAINTY (UINT64_C(1) << CHANCE_BITS)
#define LOG_ONE (UINT64_C(1) << LOG_BITS)
#define LN_2 UINT64_C(0xb17217f7) // times LOG_ONE

/// -ln(random / 2^64). With m from 1 to 2 and z = (m - 1) / (m + 1), ln m = 2(z + z^3 / 3 + ...).
static uint64_t negative_log(uint64_t random)
{
    int zeros = __builtin_clzll(random | 1);
    uint64_t mantissa = (random | 1) << zeros >> (63 - LOG_BITS);
    uint64_t z = ((mantissa - LOG_ONE) << LOG_BITS) / (mantissa + LOG_ONE);
    uint64_t z_squared = z * z >> LOG_BITS, sum = 0;
#pragma GCC unroll 8
    for (int term = LOG_TERMS - 1; term >= 0; term--)
        sum = LOG_ONE / (uint64_t)(2 * term + 1) + (sum * z_squared >> LOG_BITS);
    // The series and LN_2 are both rounded down, the series by more.
    return (uint64_t)(zeros + 1) * LN_2 - (2 * z * sum >> LOG_BITS);
}

uint64_t poisson_gap(uint64_t random, uint32_t mean_bytes)
{
    return 1 + (uint64_t)((wide)negative_log(random) * mean_bytes >> LOG_BITS);
}

static uint64_t times(uint64_t a, uint64_t b)
{
    return (uint64_t)((wide)a * b >> CHANCE_BITS);
}

/// Sums the series for a small part of the block, then doubles that: 1 - (1 - p)^2 is p(2 - p).
static uint64_t chance_of_sample(uint64_t block_bytes, uint32_t mean_bytes)
{
    uint64_t means = (uint64_t)(((wide)block_bytes << (CHANCE_BITS - HALVINGS)) / mean_bytes);
    uint64_t chance = 0;
#pragma GCC unroll 8
    for (uint64_t term = SERIES_TERMS; term > 0; term--)
        chance = times(means, CERTAINTY - chance) / term;
    for (int doublings = 0; doublings < HALVINGS; doublings++)
        chance += times(chance, CERTAINTY - chance);
    return chance;
}

/// How many blocks a sample stands for, with 32 bits after the point.
static uint64_t blocks_per_sample(uint64_t block_bytes, uint32_t mean_bytes)
{
    if (block_bytes > mean_bytes / SMALL_BLOCKS_PER_MEAN)
        return (uint64_t)(((wide)CERTAINTY << 32) / chance_of_sample(block_bytes, mean_bytes));
    // 1 / (1 - exp(-x)) is 1 / x + 1 / 2 + x / 12, less at most x^3 / 720.
    return ((uint64_t)mean_bytes << 32) / block_bytes + (1U << 31) +
           (block_bytes << 32) / (12 * (uint64_t)mean_bytes);
}

struct weight poisson_sampled_weight(uint64_t block_bytes, uint32_t mean_bytes)
{
    if (!block_bytes || block_bytes >= (uint64_t)CERTAIN_FROM * mean_bytes)
        return (struct weight){block_bytes, 1 << LEDGER_COUNT_FRACTION_BITS};
    uint64_t blocks = blocks_per_sample(block_bytes, mean_bytes);
    return (struct weight){.bytes = (uint64_t)(((wide)blocks * block_bytes + (1U << 31)) >> 32),
                           .count = blocks >> (32 - LEDGER_COUNT_FRACTION_BITS)};
}
