// The coarse block sizes by which a stack's rows are split. Header only, so the probe may use it.
#pragma once

#include <stdint.h>

enum lh_size_class {
    LH_SIZE_UNKNOWN, // from a file that does not say
    LH_SIZE_TINY,    // under 256 bytes
    LH_SIZE_SMALL,   // under 4,096
    LH_SIZE_MEDIUM,  // under 85,000, where .NET's large objects begin
    LH_SIZE_LARGE,   // under 4 MiB
    LH_SIZE_HUGE,
    LH_SIZE_CLASS_COUNT,
};

static inline uint8_t lh_size_class_of(uint64_t block_bytes)
{
    return (uint8_t)(LH_SIZE_TINY + (block_bytes >= 256) + (block_bytes >= 4096) +
                     (block_bytes >= 85000) + (block_bytes >= (4 << 20)));
}
