// The stacks that have gone to the server lately, in four bytes each. A few look-ups in a billion
// give a false yes, and the server then asks for that stack.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Only stacks that are new to a process are looked up, so forgetting the rest costs little.
enum { SENT_STACKS_MOST = 24000 };

/// Zeroed, it is empty.
struct sent_stacks {
    uint32_t *marks; // 0 for a free slot
    size_t count;
    uint64_t seed;
};

/// Leaves it empty and usable.
void sent_stacks_deinit(struct sent_stacks *sent);

bool sent_stacks_has(const struct sent_stacks *sent, uint64_t id);

/// When full it first forgets all. With no memory it does nothing.
void sent_stacks_add(struct sent_stacks *sent, uint64_t id);
