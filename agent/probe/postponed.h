// Frees and unmaps whose threads could not get the lock, kept for its next holder to apply.
// Any thread, and safe to re-enter, unless it says otherwise.
#pragma once

#include "agent/probe/ranges.h"
#include "agent/probe/system.h"

extern __attribute__((visibility("hidden"))) bool postponed_has_work;

static inline bool postponed_is_waiting(void)
{
    return LH_UNLIKELY(PROBE_LOAD(postponed_has_work));
}

/// Never loses a free.
void postponed_add_free(uintptr_t address);

/// Stands for a ranges_remove. With no room, every range is forgotten and a loss is counted.
void postponed_add_unmap(struct address_range pages, uint64_t ticket);

/// Needs the lock. `forget` is given each freed block, by the address that it is now held under.
void postponed_apply(void (*forget)(uintptr_t marked));
