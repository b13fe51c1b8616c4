// Run under jemalloc's profiler: leaks beside a cache, and dumps a profile after each round.
#include <dlfcn.h>
#include <stdlib.h>

enum { ROUNDS = 12, LEAKS_A_ROUND = 100, CACHED = 4000, BLOCK_BYTES = 1024 };

static void *volatile last;

#ifdef EDITED
__attribute__((noinline, used)) static void added_later(void)
{
    last = realloc(last, 1);
}
#endif

__attribute__((noinline)) static void fill_cache(void)
{
    for (int i = 0; i < CACHED; i++)
        last = malloc(BLOCK_BYTES);
}

__attribute__((noinline)) static void open_session(void)
{
    for (int i = 0; i < LEAKS_A_ROUND; i++)
        last = malloc(BLOCK_BYTES);
}

int main(void)
{
    int (*control)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    fill_cache();
    for (int i = 0; i < ROUNDS; i++) {
        open_session();
        if (!control || control("prof.dump", NULL, NULL, NULL, 0))
            return 1;
    }
    return 0;
}
