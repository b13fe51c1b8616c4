// Repeatable random numbers for the synthetic fleet. The state is any 64-bit seed.
#pragma once

#include "base/hash.h"

/// From 0 to `sides` - 1.
static inline uint64_t dice_roll(uint64_t *state, uint64_t sides)
{
    *state += 0x9e3779b97f4a7c15U;
    return sides ? lh_hash_mix(*state) % sides : 0;
}

/// Above 0, and at most 1.
static inline double dice_fraction(uint64_t *state)
{
    enum { STEPS = 1 << 30 };
    return (double)(dice_roll(state, STEPS) + 1) / STEPS;
}
