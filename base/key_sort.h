// A bucket sort.
#pragma once

#include <stddef.h>
#include <stdint.h>

/// As lh_sort, but in linear time if the keys are spread evenly, as hashes are. An item with a
/// lower key must compare lower.
void lh_sort_by_key(void *items, size_t count, size_t item_size, uint64_t (*key_of)(const void *),
                    int (*compare)(const void *, const void *));
