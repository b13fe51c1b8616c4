// An allocator that is linked into a program under malloc's own names. It never frees.
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16 };

static _Alignas(ALIGNMENT) char pool[16 << 20];
static size_t used;

static void *take(size_t size)
{
    size_t room = size / ALIGNMENT * ALIGNMENT + ALIGNMENT;
    if (size >= sizeof pool || room > sizeof pool - used)
        return NULL;
    used += room;
    return pool + used - room;
}

void *malloc(size_t size)
{
    return take(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return take(nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
    void *block = take(size);
    return block && ptr ? memmove(block, ptr, size) : block;
}

void free(void *ptr)
{
    (void)ptr;
}
