// A library that frees its host's blocks, and makes some of its own.
#include "tests/agent/probe/subject.h"

void *plugin_allocate(size_t bytes);
void plugin_free(void *block);

#ifdef USES_STATIC_TLS
static __thread volatile long mark __attribute__((tls_model("initial-exec")));
#else
static volatile char mark;
#endif

SITE void *plugin_allocate(size_t bytes)
{
    mark = 1;
    return used(malloc(bytes));
}

void plugin_free(void *block)
{
    free(block);
}
