// A plug-in's own allocator, whose block no other allocator can free.
#include "tests/agent/probe/subject.h"

void *pool_take(void);
void free_sized(void *block, size_t bytes);

static long pool[8];

void *pool_take(void)
{
    return &pool[4];
}

void free_sized(void *block, size_t bytes)
{
    CHECK(block == pool_take() && bytes == sizeof *pool);
}
