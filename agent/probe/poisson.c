#include "agent/probe/poisson.h"

typedef unsigned __int128 wide;

enum {
    LOG_BITS = 24,     // after the point, in a logarithm
    CHANCE_BITS = 63,  // likewise, in a probability
    CERTAIN_FROM = 32, // a block of this many means is missed once in 10^14 times
    HALVINGS = 10,
    SERIES_TERMS = 6,
};

#define CERTAINTY (UINT64_C(1) << CHANCE_BITS)
#define LN_2 UINT64_C(0xb17217f7d1cf79ab) // times 2^64

/// -log2(random / 2^64). Squaring a number from 1 to 2 shows the next bit of its logarithm.
static uint64_t negative_log2(uint64_t random)
{
    int zeros = __builtin_clzll(random | 1);
    uint64_t mantissa = (random | 1) << zeros >> 32, fraction = 0;
    for (int bit = 0; bit < LOG_BITS; bit++) {
        mantissa *= mantissa;
        uint64_t passed_two = mantissa >> 63;
        fraction = fraction * 2 + passed_two;
        mantissa >>= 31 + passed_two;
    }
    return ((uint64_t)(zeros + 1) << LOG_BITS) - fraction;
}

uint64_t poisson_gap(uint64_t random, uint32_t mean_bytes)
{
    return 1 + (uint64_t)((wide)(negative_log2(random) * mean_bytes) * LN_2 >> (64 + LOG_BITS));
}

static uint64_t times(uint64_t a, uint64_t b)
{
    return (uint64_t)((wide)a * b >> CHANCE_BITS);
}

/// Sums the series for a small part of the block, then doubles that: 1 - (1 - p)^2 is p(2 - p).
static uint64_t chance_of_sample(uint64_t block_bytes, uint32_t mean_bytes)
{
    int halvings = block_bytes <= mean_bytes >> 5 ? 0 : HALVINGS;
    uint64_t means = (uint64_t)(((wide)block_bytes << (CHANCE_BITS - halvings)) / mean_bytes);
    uint64_t chance = 0;
#pragma GCC unroll 8
    for (uint64_t term = SERIES_TERMS; term > 0; term--)
        chance = times(means, CERTAINTY - chance) / term;
    while (halvings--)
        chance += times(chance, CERTAINTY - chance);
    return chance;
}

struct weight poisson_sampled_weight(uint64_t block_bytes, uint32_t mean_bytes)
{
    if (!block_bytes || block_bytes >= (uint64_t)CERTAIN_FROM * mean_bytes)
        return (struct weight){block_bytes, 1 << LEDGER_COUNT_FRACTION_BITS};
    uint64_t chance = chance_of_sample(block_bytes, mean_bytes);
    uint64_t blocks = (uint64_t)(((wide)CERTAINTY << 32) / chance); // 32 bits after the point
    return (struct weight){.bytes = (uint64_t)(((wide)blocks * block_bytes + (1U << 31)) >> 32),
                           .count = blocks >> (32 - LEDGER_COUNT_FRACTION_BITS)};
}
