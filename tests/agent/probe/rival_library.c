// An allocator under which a rival takes an address the moment that it is free, before the call
// that freed it has returned, as another thread might. It does so for blocks of one size.
#include <malloc.h>

#include "tests/agent/probe/subject.h"

enum { CONTESTED_BYTES = 776 };

void *libc_realloc(void *block, size_t bytes) __asm__("__libc_realloc");
void *libc_malloc(size_t bytes) __asm__("__libc_malloc");
void libc_free(void *block) __asm__("__libc_free");

static SITE void rival(void *address)
{
    CHECK(used(malloc(CONTESTED_BYTES)) == address);
}

void free(void *ptr)
{
    size_t bytes = malloc_usable_size(ptr);
    libc_free(ptr);
    if (bytes == CONTESTED_BYTES)
        rival(ptr);
}

void *realloc(void *ptr, size_t size)
{
    if (malloc_usable_size(ptr) != CONTESTED_BYTES)
        return libc_realloc(ptr, size);
    void *moved = memcpy(libc_malloc(size), ptr, size < CONTESTED_BYTES ? size : CONTESTED_BYTES);
    libc_free(ptr);
    rival(ptr);
    return moved;
}
