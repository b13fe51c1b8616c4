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

enum {
    LH_SMALL_FROM_BYTES = 256,
    LH_MEDIUM_FROM_BYTES = 4096,
    LH_LARGE_FROM_BYTES = 85000,
    LH_HUGE_FROM_BYTES = 4 << 20,
};

static inline uint8_t lh_size_class_of(uint64_t block_bytes)
{
    return (uint8_t)(LH_SIZE_TINY + (block_bytes >= LH_SMALL_FROM_BYTES) +
                     (block_bytes >= LH_MEDIUM_FROM_BYTES) + (block_bytes >= LH_LARGE_FROM_BYTES) +
                     (block_bytes >= LH_HUGE_FROM_BYTES));
}

/// The smallest block of a class.
static inline int64_t lh_size_class_from_bytes(unsigned size_class)
{
    static const int64_t from_bytes[LH_SIZE_CLASS_COUNT] = {
        [LH_SIZE_SMALL] = LH_SMALL_FROM_BYTES,
        [LH_SIZE_MEDIUM] = LH_MEDIUM_FROM_BYTES,
        [LH_SIZE_LARGE] = LH_LARGE_FROM_BYTES,
        [LH_SIZE_HUGE] = LH_HUGE_FROM_BYTES,
    };
    return from_bytes[size_class];
}

static inline const char *lh_size_class_name(unsigned size_class)
{
    static const char *const names[LH_SIZE_CLASS_COUNT] = {"unknown", "tiny",  "small",
                                                           "medium",  "large", "huge"};
    return names[size_class];
}
