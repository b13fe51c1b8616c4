// The worst case for the probe: nothing but malloc and free, on blocks that stay in the cache.
#include <stdint.h>
#include <stdlib.h>

enum { DEFAULT_PAIRS = 20 * 1000 * 1000, LIVE_BLOCKS = 64, DEPTH = 16 };

static char *volatile blocks[LIVE_BLOCKS];
static long pairs = DEFAULT_PAIRS;

static int replace_blocks(void)
{
    uint32_t random = 1;
    for (long left = pairs; left > 0; left--) {
        random = random * 1664525 + 1013904223;
        free(blocks[random >> 26]);
        char *block = malloc(16 + (random >> 12) % 1000);
        if (!block)
            return 1;
        *block = 1;
        blocks[random >> 26] = block;
    }
    return 0;
}

/// Gives the unwinder a stack of ordinary depth.
static __attribute__((noinline)) int descend(int depth)
{
    volatile int status = depth ? descend(depth - 1) : replace_blocks();
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        pairs = strtol(argv[1], NULL, 10);
    return descend(DEPTH);
}
