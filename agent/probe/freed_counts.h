// How many samples were freed at stacks whose records have been used again, so that a stack that
// returns goes on counting from there. The table has a fixed size, and keeps a count the longer the
// larger it is. A count is recalled whole or not at all. Needs the lock.
#pragma once

#include <stdint.h>

/// `key` is a hash, well mixed.
void freed_counts_remember(uint64_t key, uint64_t count);

/// 0 if there is none.
uint64_t freed_counts_recall(uint64_t key);
