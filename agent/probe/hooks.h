// The functions that the probe puts in front of the allocator's; it exports nothing else.
// Pointers pass through unchanged, so a call that misses the hooks does no harm.
#pragma once

#include "agent/probe/symbols.h"

#define PROBE_EXPORT __attribute__((visibility("default"), aligned(64)))

/// For the hooks that programs call most. They lie side by side, and so take one entry of the TLB.
#define PROBE_HOT __attribute__((hot))

/// For a file that keeps the definitions behind its hooks in a struct called `next`.
#define HOOKS_RESOLVE(name) (next.name = (__typeof__(next.name))symbols_find_next(#name).address)

/// Each finds the definitions behind its hooks. Call them once, in this order.
void hooks_resolve_malloc(void);
void hooks_resolve_operators(void);
void hooks_resolve_mappings(void);
void hooks_resolve_threads(void);

/// Leads an allocator's own calls, such as mallocx, to their hooks. After image_start.
void hooks_redirect_allocators(void);

/// Leaves out what is mapped by the library that defines this call. For start-up, after
/// image_start.
void hooks_ignore_mappings_by(struct symbol allocation_call);

/// Finds out which of the allocator's own operators go through a C hook, as jemalloc's aligned ones
/// do, so that their blocks are not counted twice. It allocates, so it is not for use in a hook.
void hooks_try_operators(void);
