// mmap and its kin. An allocator may call these with its own lock held, and before it is ready to
// allocate. What it maps is counted as the blocks that it hands out, and so not here.
#include <stdarg.h>
#include <sys/mman.h>

#include "agent/probe/hooks.h"
#include "agent/probe/lifecycle.h"
#include "agent/probe/mappings.h"
#include "agent/probe/symbols.h"
#include "agent/probe/system.h"

enum { DONT_UNMAP = 4 }; // MREMAP_DONTUNMAP, which older headers lack

typedef void *mmap_fn(void *, size_t, int, int, int, off_t);

static struct {
    mmap_fn *mmap, *mmap64;
    int (*munmap)(void *, size_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    int (*mprotect)(void *, size_t, int);
    int (*pkey_mprotect)(void *, size_t, int, int);
} next;

static struct address_range allocators[TABLES_MOST_ALLOCATORS];

void hooks_resolve_mappings(void)
{
    HOOKS_RESOLVE(mmap);
    HOOKS_RESOLVE(mmap64);
    HOOKS_RESOLVE(munmap);
    HOOKS_RESOLVE(mremap);
    HOOKS_RESOLVE(mprotect);
    HOOKS_RESOLVE(pkey_mprotect);
}

void hooks_ignore_mappings_by(struct symbol allocation_call)
{
    struct image image;
    if (!allocation_call.address || !image_find(allocation_call.address, &image))
        return;
    struct address_range code = image_segment_at(&image, allocation_call.address);
    for (size_t i = 0; i < TABLES_MOST_ALLOCATORS; i++)
        if (!allocators[i].bytes || allocators[i].start == code.start) {
            allocators[i] = code;
            probe_tables.allocators[i] = code.start;
            return;
        }
}

static bool is_allocator(const void *caller)
{
    for (size_t i = 0; i < TABLES_MOST_ALLOCATORS; i++)
        if (address_range_holds(allocators[i], (uintptr_t)caller))
            return true;
    return false;
}

/// Starts the probe if need be: the next definitions may be called once this has run.
#define IS_WATCHED() (lifecycle_start() && !is_allocator(__builtin_return_address(0)))

static struct address_range pages_of(const void *start, size_t bytes)
{
    size_t mask = system_page_bytes() - 1;
    return (struct address_range){arch_untagged((uintptr_t)start), (bytes + mask) & ~mask};
}

static enum range_state state_for(int protection)
{
    return protection & (PROT_READ | PROT_WRITE | PROT_EXEC) ? RANGE_OPEN : RANGE_RESERVED;
}

static void *note_map(bool has_started, const void *caller, void *start, size_t bytes,
                      int protection, int flags)
{
    if (!has_started || start == MAP_FAILED)
        return start;
    if (is_allocator(caller))
        mappings_note_map(pages_of(start, bytes), RANGE_OF_ALLOCATOR);
    else if ((flags & MAP_TYPE) == MAP_PRIVATE)
        mappings_note_map(pages_of(start, bytes), state_for(protection));
    else
        mappings_note_unmap(pages_of(start, bytes), ranges_ticket());
    return start;
}

PROBE_EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    bool has_started = lifecycle_start();
    return note_map(has_started, __builtin_return_address(0),
                    next.mmap(addr, len, prot, flags, fd, offset), len, prot, flags);
}

PROBE_EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    bool has_started = lifecycle_start();
    return note_map(has_started, __builtin_return_address(0),
                    next.mmap64(addr, len, prot, flags, fd, offset), len, prot, flags);
}

PROBE_EXPORT int munmap(void *addr, size_t len)
{
    uint64_t ticket = lifecycle_start() ? ranges_ticket() : 0;
    int result = next.munmap(addr, len);
    if (result == 0 && ticket)
        mappings_note_unmap(pages_of(addr, len), ticket);
    return result;
}

/// Like a realloc, this is a free and a new birth.
PROBE_EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | DONT_UNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!IS_WATCHED())
        return next.mremap(addr, old_len, new_len, flags, wanted);

    uint64_t ticket = ranges_ticket();
    struct address_range old = pages_of(addr, old_len);
    bool was_open = mappings_include(old, RANGE_OPEN);
    bool was_known = was_open || mappings_include(old, RANGE_RESERVED);
    void *start = next.mremap(addr, old_len, new_len, flags, wanted);
    if (start == MAP_FAILED)
        return start;
    if (!(flags & DONT_UNMAP))
        mappings_note_unmap(old, ticket);
    if (was_known)
        mappings_note_map(pages_of(start, new_len), was_open ? RANGE_OPEN : RANGE_RESERVED);
    else
        mappings_note_unmap(pages_of(start, new_len), ranges_ticket());
    return start;
}

static int note_protect(bool is_watched, int result, void *start, size_t bytes, int protection)
{
    if (is_watched && result == 0)
        mappings_note_protect(pages_of(start, bytes), state_for(protection));
    return result;
}

PROBE_EXPORT int mprotect(void *addr, size_t len, int prot)
{
    bool is_watched = IS_WATCHED();
    return note_protect(is_watched, next.mprotect(addr, len, prot), addr, len, prot);
}

PROBE_EXPORT int pkey_mprotect(void *addr, size_t len, int prot, int pkey)
{
    bool is_watched = IS_WATCHED();
    return note_protect(is_watched, next.pkey_mprotect(addr, len, prot, pkey), addr, len, prot);
}
