// Allocates from very many different stacks, 30 to 60 frames deep, as an interpreter does.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/agent/probe/paths.h"
#include "tests/agent/probe/subject.h"

enum { LEAST_CALLS = 25, CALLS_SPREAD = 31, MOST_KEPT = 1024, THREAD_COUNT = 3, RECENT = 8 };
enum { PATH_COUNT = 1 << PATH_BITS, SURELY_SAMPLED_BYTES = 8 << 20, LARGEST_BLOCK_BYTES = 8192 };

typedef void *action_fn(size_t argument);

struct trip {
    action_fn *action;
    size_t argument;
};

static void *turn_right(size_t path, size_t calls, const struct trip *trip);

static SITE void *turn_left(size_t path, size_t calls, const struct trip *trip)
{
    return calls ? (path & 1 ? turn_left : turn_right)(path / 2, calls - 1, trip)
                 : trip->action(trip->argument);
}

static SITE void *turn_right(size_t path, size_t calls, const struct trip *trip)
{
    return calls ? (path & 1 ? turn_left : turn_right)(path / 2, calls - 1, trip)
                 : trip->action(trip->argument);
}

static SITE void *by_path(size_t path, action_fn *action, size_t argument)
{
    return (path & 1 ? turn_left : turn_right)(path / 2, LEAST_CALLS + path % CALLS_SPREAD,
                                               &(struct trip){action, argument});
}

static SITE void *allocate(size_t bytes)
{
    return used(malloc(bytes));
}

static SITE void *marked(size_t path)
{
    return used(malloc(PATH_BASE_BYTES + path));
}

static SITE void *map(size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static SITE void *start_thread(size_t unused)
{
    (void)unused;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
    return (void *)thread;
}

/// A heap in use, from the first `path_count` stacks.
static void fill(size_t mebibytes, size_t path_count)
{
    uint64_t random = 1;
    for (size_t held = 0, bytes; held < mebibytes << 20; held += bytes) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        bytes = 16 + (random >> 20) % LARGEST_BLOCK_BYTES;
        memset(by_path((random >> 40) % path_count, allocate, bytes), 1, bytes);
    }
}

static void churn(size_t first, size_t count)
{
    for (size_t path = first; path < first + count; path++)
        free(by_path(path, allocate, SURELY_SAMPLED_BYTES));
}

static void churn_by_realloc(size_t first, size_t count)
{
    for (size_t path = first; path < first + count; path++) {
        void *volatile block = by_path(path, allocate, SURELY_SAMPLED_BYTES);
        volatile size_t too_much = SIZE_MAX / 2;
        CHECK(path % 2 || !realloc(block, too_much));
        free(used(realloc(block, 16)));
    }
}

static void churn_mappings(size_t first, size_t count)
{
    for (size_t path = first; path < first + count; path++)
        CHECK(munmap(by_path(path, map, 1), 1) == 0);
}

static void churn_threads(size_t first, size_t count)
{
    for (size_t path = first; path < first + count; path++)
        CHECK(pthread_join((pthread_t)by_path(path, start_thread, 0), NULL) == 0);
}

static void *kept[MOST_KEPT];
static size_t kept_count;

static void keep(size_t first, size_t count)
{
    for (size_t path = first; path < first + count; path++) {
        CHECK(kept_count < MOST_KEPT);
        kept[kept_count++] = by_path(path, marked, path);
    }
}

static void release(size_t count, size_t unused)
{
    (void)unused;
    while (count--)
        free(kept[--kept_count]);
}

static void keep_others(size_t path, size_t unused)
{
    (void)unused;
    by_path(path, map, 1);
    by_path(path, start_thread, 0);
}

static pthread_t threads[THREAD_COUNT];
static volatile bool is_done;

/// Each block lives for a moment, and survives a realloc that fails.
static void *wander(void *first)
{
    void *volatile recent[RECENT] = {0};
    for (size_t turn = (size_t)first; !is_done; turn += THREAD_COUNT) {
        size_t path = turn % PATH_COUNT;
        volatile size_t too_much = SIZE_MAX / 2;
        free(recent[turn % RECENT]);
        recent[turn % RECENT] = by_path(path, marked, path);
        CHECK(turn % 64 || !realloc(recent[turn % RECENT], too_much));
    }
    for (size_t i = 0; i < RECENT; i++)
        free(recent[i]);
    return NULL;
}

static void start_wandering(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    for (size_t i = 0; i < THREAD_COUNT; i++)
        CHECK(pthread_create(&threads[i], NULL, wander, (void *)i) == 0);
}

static void stop_wandering(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    is_done = true;
    for (size_t i = 0; i < THREAD_COUNT; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static void expect_success(pid_t child)
{
    int status;
    CHECK(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

static void churn_in_children(size_t child_count, size_t count)
{
    while (child_count--) {
        pid_t child = fork();
        if (!child) {
            churn(0, count);
            release(kept_count, 0);
            _exit(0);
        }
        expect_success(child);
    }
}

/// The child takes the steps that follow.
static void hand_over(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    pid_t child = fork();
    if (child) {
        expect_success(child);
        exit(0);
    }
}

int main(void)
{
    static const struct step steps[] = {{"fill", fill},
                                        {"churn", churn},
                                        {"churn_by_realloc", churn_by_realloc},
                                        {"churn_mappings", churn_mappings},
                                        {"churn_threads", churn_threads},
                                        {"keep", keep},
                                        {"release", release},
                                        {"keep_others", keep_others},
                                        {"start_wandering", start_wandering},
                                        {"stop_wandering", stop_wandering},
                                        {"churn_in_children", churn_in_children},
                                        {"hand_over", hand_over},
                                        {NULL, NULL}};
    // Large blocks then cost no system call, and their pages are never touched.
    CHECK(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, -1));
    return run_steps(steps);
}
