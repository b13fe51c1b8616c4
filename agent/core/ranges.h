// Arrays whose items begin with the start and the end of a range of addresses.
#pragma once

#include <inttypes.h>

#include "base/error.h"
#include "base/vector.h"

static inline int core_ranges_compare(const void *left, const void *right)
{
    return LH_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/// Sorts them. It is an error, which calls them `what`, if two overlap.
LH_MUST_USE static inline struct lh_error *core_ranges_order(void *items, size_t count,
                                                             size_t item_size, const char *what)
{
    lh_sort(items, count, item_size, core_ranges_compare);
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *range = (const uint64_t *)((const char *)items + i * item_size);
        if (range[0] < end)
            return lh_error_new(LH_MALFORMED, "two of its %s overlap at 0x%" PRIx64, what,
                                range[0]);
        end = range[1];
    }
    return NULL;
}
