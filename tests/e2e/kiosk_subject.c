// A service with a full cache that turns over slowly, and with a leak if its argument is "leak".
// The cache allocates faster than the leak. It says when the cache is full, and runs until its
// input ends. Its pace follows the clock, so a busy machine does not change it.
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define STEP __attribute__((noinline))

enum {
    TICK_MS = 20,
    NAP_MS = 100,
    MOST_TICKS = 300 * 1000 / TICK_MS,
    RECEIPT_BYTES = 5000,
    PRICE_BYTES = 8000,
    CACHE_SLOTS = 2500, // which turn over in 50 s
};

static void *cache[CACHE_SLOTS];
static void *volatile last_receipt;

static void *touched(void *block, size_t bytes)
{
    if (!block)
        exit(EXIT_FAILURE);
    return memset(block, 1, bytes);
}

static STEP void refresh_price(long slot)
{
    free(cache[slot]);
    cache[slot] = touched(malloc(PRICE_BYTES), PRICE_BYTES);
}

static STEP void print_receipt(void)
{
    last_receipt = touched(malloc(RECEIPT_BYTES), RECEIPT_BYTES); // the leaking line
}

static long now_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000 + now.tv_nsec / 1000000) / TICK_MS;
}

int main(int argc, char **argv)
{
    bool leaks = argc > 1 && strcmp(argv[1], "leak") == 0;
    for (long slot = 0; slot < CACHE_SLOTS; slot++)
        refresh_price(slot);
    puts("full");
    fflush(stdout);
    long first_tick = now_ticks(), done = 0;
    struct pollfd input = {.events = POLLIN};
    while (done < MOST_TICKS && poll(&input, 1, NAP_MS) <= 0) {
        for (long due = now_ticks() - first_tick; done < due; done++) {
            refresh_price(done % CACHE_SLOTS);
            if (leaks)
                print_receipt();
        }
    }
    return 0;
}
