// The C allocation calls. Each fast path is a test and a jump; what needs a frame is out of line.
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent/probe/blocks.h"
#include "agent/probe/hooks.h"
#include "agent/probe/lifecycle.h"
#include "agent/probe/sampler.h"
#include "agent/probe/symbols.h"
#include "agent/probe/tracker.h"

static void first_free(void *block);

// Only free can be called before these are set: a thread's first allocation is always due.
static _Alignas(64) struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
} next = {.free = first_free};

/// Of an allocator that is part of the program or preloaded ahead of the probe, or NULL.
static void *(*program_realloc)(void *, size_t);

void hooks_resolve_malloc(void)
{
    program_realloc = (void *(*)(void *, size_t))symbols_find_ahead("realloc").address;
    HOOKS_RESOLVE(malloc);
    HOOKS_RESOLVE(free);
    HOOKS_RESOLVE(calloc);
    HOOKS_RESOLVE(realloc);
    HOOKS_RESOLVE(posix_memalign);
    HOOKS_RESOLVE(aligned_alloc);
    HOOKS_RESOLVE(memalign);
    HOOKS_RESOLVE(valloc);
    HOOKS_RESOLVE(pvalloc);
    uintptr_t ahead = symbols_find_ahead("malloc").address;
    probe_tables.malloc_address = ahead ? ahead : (uintptr_t)next.malloc;
    probe_tables.is_malloc_unseen = ahead != 0;
    probe_tables.break_at = symbols_find_first("__curbrk").address;
}

static void first_free(void *block)
{
    lifecycle_start();
    next.free(block);
}

#define ALLOCATION_HOOK(name, bytes, parameters, arguments)                                        \
    static PROBE_OUT_OF_LINE void *sample_##name parameters                                        \
    {                                                                                              \
        return SAMPLER_ALLOCATE(bytes, next.name arguments);                                       \
    }                                                                                              \
    PROBE_EXPORT PROBE_HOT void *name parameters                                                   \
    {                                                                                              \
        return sampler_is_due(bytes) ? sample_##name arguments : next.name arguments;              \
    }

ALLOCATION_HOOK(malloc, size, (size_t size), (size))
ALLOCATION_HOOK(valloc, size, (size_t size), (size))
ALLOCATION_HOOK(pvalloc, size, (size_t size), (size))
ALLOCATION_HOOK(memalign, size, (size_t alignment, size_t size), (alignment, size))
ALLOCATION_HOOK(aligned_alloc, size, (size_t alignment, size_t size), (alignment, size))
// If the product overflows, the call fails and nothing is recorded.
ALLOCATION_HOOK(calloc, (nmemb * size), (size_t nmemb, size_t size), (nmemb, size))

static PROBE_OUT_OF_LINE int sample_posix_memalign(void **result, size_t alignment, size_t size)
{
    int error;
    SAMPLER_ALLOCATE(size, (error = next.posix_memalign(result, alignment, size)) ? NULL : *result);
    return error;
}

PROBE_EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    return sampler_is_due(size) ? sample_posix_memalign(memptr, alignment, size)
                                : next.posix_memalign(memptr, alignment, size);
}

static PROBE_OUT_OF_LINE void free_watched(void *block)
{
    tracker_note_free(block, NULL);
    next.free(block);
}

PROBE_EXPORT PROBE_HOT void free(void *ptr)
{
    if (blocks_may_hold(ptr))
        free_watched(ptr);
    else
        next.free(ptr);
}

static inline void *realloc_noting_free(void *old, size_t size)
{
    if (!blocks_may_hold(old))
        return next.realloc(old, size);
    struct freed_block freed = {0};
    tracker_note_free(old, &freed);
    void *block = next.realloc(old, size);
    // With a size of zero, NULL means that the block was freed.
    tracker_settle_free(old, &freed, !block && size);
    return block;
}

static PROBE_OUT_OF_LINE void *realloc_watched(void *old, size_t size)
{
    return realloc_noting_free(old, size);
}

static PROBE_OUT_OF_LINE void *sample_realloc(void *old, size_t size)
{
    return SAMPLER_ALLOCATE(size, realloc_noting_free(old, size));
}

PROBE_EXPORT PROBE_HOT void *realloc(void *ptr, size_t size)
{
    if (sampler_is_due(size))
        return sample_realloc(ptr, size);
    return blocks_may_hold(ptr) ? realloc_watched(ptr, size) : next.realloc(ptr, size);
}

/// Not passed on: glibc's calls realloc, and others' do not, so its blocks would count twice or
/// not at all.
PROBE_EXPORT void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(nmemb, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    lifecycle_start();
    return program_realloc ? program_realloc(ptr, bytes) : realloc(ptr, bytes);
}
