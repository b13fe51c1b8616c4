// Does something that makes it hard to watch, named by its argument. Then, for each byte of its
// input, it keeps 100 blocks of 1,000 bytes and prints a dot.
//
//   pooled        fills 48 MiB from an allocator with names of its own, in static memory
//   mapped        the same, in memory that it maps
//   daemon        prints its child's pid and ends; the child overwrites its environment
//   worker        as daemon, but the parent stays
//   undumpable    makes itself so
//   library PATH  loads that library, and keeps its blocks by the library's `stock`
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POOL_BYTES = 48 << 20 };

static void *volatile last_block;

static __attribute__((noinline)) void keep_blocks(void)
{
    for (int i = 0; i < 100; i++)
        last_block = malloc(1000);
}

static void fill_pool(char *pool)
{
    if (pool == MAP_FAILED)
        exit(EXIT_FAILURE);
    last_block = memset(pool, 1, POOL_BYTES);
}

/// Returns in the child alone, which allocates nothing here.
static void go_on_in_child(int parent_stays)
{
    pid_t child = fork();
    if (child == 0) {
        for (char **entry = environ; *entry; entry++)
            memset(*entry, 0, strlen(*entry));
        return;
    }
    dprintf(STDOUT_FILENO, "%d\n", child);
    if (parent_stays)
        wait(NULL);
    exit(child < 0);
}

int main(int argc, char **argv)
{
    static char pool[POOL_BYTES];
    const char *how = argc > 1 ? argv[1] : "";
    void (*keep)(void) = keep_blocks;
    if (strcmp(how, "pooled") == 0)
        fill_pool(pool);
    else if (strcmp(how, "mapped") == 0)
        fill_pool(
            mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    else if (strcmp(how, "daemon") == 0 || strcmp(how, "worker") == 0)
        go_on_in_child(*how == 'w');
    else if (strcmp(how, "undumpable") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    else if (strcmp(how, "library") == 0 && argc > 2)
        keep = (void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "stock");
    else
        return EXIT_FAILURE;
    for (char request; keep && read(STDIN_FILENO, &request, 1) == 1;) {
        keep();
        if (write(STDOUT_FILENO, ".", 1) != 1)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
