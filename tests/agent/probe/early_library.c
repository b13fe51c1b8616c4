// Preloaded after the probe, and so started before it. Like many allocator shims, it finds the real
// malloc with dlsym on its first call.
#include <dlfcn.h>

#include "tests/agent/probe/subject.h"

static void *volatile kept;

void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return next(size);
}

__attribute__((constructor)) static SITE void before_the_probe(void)
{
    kept = calloc(1, 72);
}
