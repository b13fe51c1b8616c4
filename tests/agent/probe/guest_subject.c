// Allocates where a careless profiler would deadlock, recurse or be noticed.
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "tests/agent/probe/subject.h"

enum { EARLY_BYTES = 72, HANDLER_COUNT = 100, FD_LIMIT = 1020 };

static void *earliest_block;
static pthread_key_t key;

static void do_nothing(void)
{
}

/// This runs before libc's constructors and the probe's. So many handlers make libc allocate while
/// it holds the locks of their lists.
static void before_libraries(void)
{
    earliest_block = used(realloc(used(calloc(1, 8)), EARLY_BYTES));
    for (int i = 0; i < HANDLER_COUNT; i++)
        CHECK(atexit(do_nothing) == 0 && pthread_atfork(do_nothing, NULL, NULL) == 0);
}

__attribute__((section(".preinit_array"), used)) static void (*preinit)(void) = before_libraries;

static void free_earliest_block(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    free(used(realloc(earliest_block, 2 * EARLY_BYTES)));
}

/// One block from each of 2^depth different stacks, with errno checked around each call.
static SITE void branch(size_t depth, size_t bytes)
{
    if (depth) {
        branch(depth - 1, bytes);
        branch(depth - 1, bytes);
        return;
    }
    volatile int *error = &errno;
    *error = EDOM;
    used(malloc(bytes));
    free(used(malloc(bytes)));
    CHECK(*error == EDOM);
}

static void run_thread(void *(*run)(void *), size_t argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, (void *)argument) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static SITE void on_thread_exit(void *rounds_left)
{
    used(malloc(EARLY_BYTES));
    CHECK(pthread_setspecific(key, (void *)((size_t)rounds_left - 1)) == 0);
}

static void *set_key(void *rounds)
{
    CHECK(pthread_setspecific(key, rounds) == 0);
    return NULL;
}

/// Each thread allocates only in its keys' destructors, up to the last round that libc runs.
static void allocate_as_threads_end(size_t count, size_t unused)
{
    (void)unused;
    CHECK(pthread_key_create(&key, on_thread_exit) == 0);
    while (count--)
        run_thread(set_key, PTHREAD_DESTRUCTOR_ITERATIONS);
}

static void *branch_in_thread(void *depth)
{
    branch((size_t)depth, 8);
    return NULL;
}

static void allocate_while_stdio_is_locked(size_t depth, size_t unused)
{
    (void)unused;
    flockfile(stdout);
    flockfile(stderr);
    run_thread(branch_in_thread, depth);
    funlockfile(stderr);
    funlockfile(stdout);
}

static void forbid_files_to_grow(size_t bytes, size_t unused)
{
    (void)unused;
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}) == 0);
}

static void close_all(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    for (int fd = STDERR_FILENO + 1; fd < FD_LIMIT; fd++)
        close(fd);
}

static void say_if_privileged(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    fputs(getauxval(AT_SECURE) ? "privileged" : "", stderr);
}

int main(void)
{
    static const struct step steps[] = {
        {"free_earliest_block", free_earliest_block},
        {"branch", branch},
        {"allocate_as_threads_end", allocate_as_threads_end},
        {"allocate_while_stdio_is_locked", allocate_while_stdio_is_locked},
        {"forbid_files_to_grow", forbid_files_to_grow},
        {"close_all", close_all},
        {"say_if_privileged", say_if_privileged},
        {NULL, NULL}};
    return run_steps(steps);
}
