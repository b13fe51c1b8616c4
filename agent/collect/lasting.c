#include "agent/collect/lasting.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/// Only whole pages, as those at its ends are shared with its neighbours.
static void release_pages(char *block, size_t bytes)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), lead_bytes = -(uintptr_t)block % page_bytes;
    if (bytes >= lead_bytes + page_bytes)
        madvise(block + lead_bytes, (bytes - lead_bytes) / page_bytes * page_bytes, MADV_DONTNEED);
}

void *lasting_resize(void *block, size_t kept_bytes, size_t bytes)
{
    size_t old_bytes = malloc_usable_size(block);
    if (!block || bytes <= old_bytes)
        return realloc(block, bytes);
    void *moved = malloc(bytes);
    if (!moved)
        return NULL;
    memcpy(moved, block, kept_bytes);
    release_pages(block, old_bytes);
    free(block);
    return moved;
}
