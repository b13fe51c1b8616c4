// Preloaded, it gives any program a heap of 78 GiB that is nearly all untouched, and so just over
// 100,000 live samples. With BALLAST_UNSEEN set, the same blocks bypass the probe.
//
// The program starts when its input ends, and its CPU time from then on is written to stderr.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK_COUNT = 160000, ALWAYS_SEEN_COUNT = 30, BLOCK_BYTES = 512 << 10 };

void *glibc_malloc(size_t bytes) __asm__("__libc_malloc");

static double began_s;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((constructor)) static void load(void)
{
    bool is_unseen = getenv("BALLAST_UNSEEN");
    for (int i = 0; i < BLOCK_COUNT; i++) {
        // A few are always seen, so that the probe has published its ledger before the wait.
        bool is_seen = i < ALWAYS_SEEN_COUNT || !is_unseen;
        void *(*volatile allocate)(size_t) = is_seen ? malloc : glibc_malloc;
        if (!allocate(BLOCK_BYTES)) {
            perror("ballast");
            _exit(1);
        }
    }
    dprintf(STDERR_FILENO, "ballast loaded\n");
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    began_s = cpu_seconds();
}

__attribute__((destructor)) static void report(void)
{
    dprintf(STDERR_FILENO, "seconds under ballast: %f\n", cpu_seconds() - began_s);
}
