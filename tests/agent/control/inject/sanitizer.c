// With allocator.c, it looks like a sanitizer's runtime. It ends the process if the probe's own
// work comes through it, where ThreadSanitizer would report a race.
#include <dlfcn.h>

#include "tests/agent/probe/subject.h"

void __sanitizer_set_report_path(const char *path);

static volatile int has_started;

void __sanitizer_set_report_path(const char *path)
{
    has_started = !!path;
}

int memcmp(const void *s1, const void *s2, size_t n)
{
    Dl_info caller;
    CHECK(!has_started || !dladdr(__builtin_return_address(0), &caller) ||
          !strstr(caller.dli_fname, "libleakhound"));
    const unsigned char *a = s1, *b = s2;
    for (; n && *a == *b; n--)
        a++, b++;
    return n ? *a - *b : 0;
}
