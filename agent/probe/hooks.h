// The functions that the probe puts in front of the allocator's; it exports nothing else.
// Pointers pass through unchanged, so a call that misses the hooks does no harm.
#pragma once

#define PROBE_EXPORT __attribute__((visibility("default"), aligned(64)))

/// Each finds the definitions behind its hooks. Call them once, in this order.
void hooks_resolve_malloc(void);
void hooks_resolve_operators(void);

/// Finds out which of the allocator's own operators go through a C hook, as jemalloc's aligned ones
/// do, so that their blocks are not counted twice. It allocates, so it is not for use in a hook.
void hooks_try_operators(void);
