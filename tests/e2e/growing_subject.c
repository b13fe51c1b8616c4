// Grows in the way that its argument names, a little every 20 ms, until its input ends.
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { STEP_BYTES = 48 * 1024, MOST_STEPS = 3000 };

static void *volatile kept;

static void *touched(void *block, size_t bytes)
{
    if (!block || block == MAP_FAILED)
        exit(1);
    kept = memset(block, 1, bytes);
    return block;
}

static void leak_blocks(size_t step)
{
    (void)step;
    touched(malloc(STEP_BYTES), STEP_BYTES);
}

static void fill_cache(size_t step)
{
    for (int i = 0; step < 40 && i < 4; i++)
        leak_blocks(step);
}

static void leak_mappings(size_t step)
{
    (void)step;
    touched(mmap(NULL, STEP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            STEP_BYTES);
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

static void leak_threads(size_t step)
{
    pthread_t thread;
    if (step % 2 && pthread_create(&thread, NULL, do_nothing, NULL))
        exit(1);
}

static void leak_files(size_t step)
{
    if (step % 4 == 0 && open("/proc/self/exe", O_RDONLY | O_CLOEXEC) < 0)
        exit(1);
}

/// Each block is too large for the holes that the last ones left, between what remains of them.
static void pin_holes(size_t step)
{
    size_t bytes = STEP_BYTES + 64 * step;
    void *block = touched(malloc(bytes), bytes);
    void *next = touched(malloc(bytes + 32), bytes + 32);
    kept = realloc(block, 32);
    kept = realloc(next, 32);
}

/// All of it is freed each time, but malloc was told never to trim.
static void keep_top(size_t step)
{
    size_t bytes = STEP_BYTES * (step + 1);
    char *block = malloc(bytes);
    touched(block ? block + bytes - STEP_BYTES : NULL, STEP_BYTES);
    free(block);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*grow)(size_t step);
    } ways[] = {{"heap", leak_blocks},     {"none", fill_cache},  {"mmap", leak_mappings},
                {"threads", leak_threads}, {"files", leak_files}, {"fragmentation", pin_holes},
                {"retention", keep_top}};
    size_t way = 0, count = sizeof ways / sizeof *ways;
    while (argc == 2 && way < count && strcmp(argv[1], ways[way].name) != 0)
        way++;
    if (argc != 2 || way == count || setrlimit(RLIMIT_NOFILE, &(struct rlimit){1000, 1000}))
        return 2;
    mallopt(M_MMAP_MAX, 0);
    if (ways[way].grow == keep_top)
        mallopt(M_TRIM_THRESHOLD, 1 << 30);
    for (size_t step = 0; poll(&(struct pollfd){.events = POLLIN}, 1, 20) == 0; step++)
        if (step < MOST_STEPS)
            ways[way].grow(step);
    return 0;
}
