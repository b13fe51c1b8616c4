// The arithmetic of sampling bytes at random. It is all in integers: floating point would raise
// the host's exception flags, and follow its rounding mode, so that a free might not subtract
// what the birth added.
#pragma once

#include <stdint.h>

#include "agent/probe/ledger.h"

/// What one sample stands for.
struct weight {
    uint64_t bytes;
    uint64_t count; // see LEDGER_COUNT_FRACTION_BITS
};

/// Turns 64 random bits into the number of the next sampled byte, counting from 1.
uint64_t poisson_gap(uint64_t random, uint32_t mean_bytes);

struct weight poisson_sampled_weight(uint64_t block_bytes, uint32_t mean_bytes);

/// The block divided by its chance of being sampled, which is 1 - exp(-block_bytes / mean_bytes),
/// or 1 at a mean of 1.
static inline struct weight poisson_weight(uint64_t block_bytes, uint32_t mean_bytes)
{
    if (mean_bytes == 1)
        return (struct weight){block_bytes, 1 << LEDGER_COUNT_FRACTION_BITS};
    return poisson_sampled_weight(block_bytes, mean_bytes);
}
