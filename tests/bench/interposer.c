// The least that any preloaded profiler costs: each call is only passed on to glibc.
#include <stdlib.h>

#define PASS_ON(type, name, parameters, call)                                                      \
    type glibc_##name parameters __asm__("__libc_" #name);                                         \
    __attribute__((visibility("default"))) type name parameters                                    \
    {                                                                                              \
        call;                                                                                      \
    }

PASS_ON(void *, malloc, (size_t size), return glibc_malloc(size))
PASS_ON(void *, calloc, (size_t nmemb, size_t size), return glibc_calloc(nmemb, size))
PASS_ON(void *, realloc, (void *ptr, size_t size), return glibc_realloc(ptr, size))
PASS_ON(void, free, (void *ptr), glibc_free(ptr))
