// Mappings with known extents. Sizes and places are in pages; places count from the latest mapping.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/agent/probe/subject.h"

enum { OPEN = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS, THREAD_COUNT = 4 };

static size_t page;
static char *latest;

static inline char *mapped(void *start)
{
    CHECK(start != MAP_FAILED);
    return start;
}

#define STEP(name) static SITE void name(size_t first, size_t second)
#define STEP_OF_SIZE(name)                                                                         \
    static SITE void name(size_t pages, __attribute__((unused)) size_t unused)
#define PART latest + first *page, second *page

STEP_OF_SIZE(map)
{
    latest = mapped(mmap(NULL, pages * page - 1, OPEN, PRIVATE, -1, 0));
}

STEP_OF_SIZE(map_file)
{
    int fd = memfd_create("table", 0);
    CHECK(fd >= 0 && ftruncate(fd, (off_t)(pages * page)) == 0);
    latest = mapped(mmap64(NULL, pages * page, PROT_READ, MAP_PRIVATE, fd, 0));
    close(fd);
}

STEP_OF_SIZE(reserve)
{
    latest = mapped(mmap(NULL, pages * page, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0));
}

STEP(map_over)
{
    mapped(mmap(PART, OPEN, PRIVATE | MAP_FIXED, -1, 0));
}

STEP(reserve_over)
{
    mapped(mmap(PART, PROT_NONE, PRIVATE | MAP_FIXED, -1, 0));
}

STEP(share_over)
{
    mapped(mmap(PART, OPEN, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

STEP(unmap)
{
    CHECK(munmap(PART) == 0);
}

STEP(open_part)
{
    CHECK(mprotect(PART, OPEN) == 0);
}

STEP(seal_part)
{
    CHECK(mprotect(PART, PROT_READ) == 0);
}

STEP(close_part)
{
    CHECK(pkey_mprotect(PART, PROT_NONE, -1) == 0);
}

STEP(resize)
{
    latest = mapped(mremap(latest, first * page, second * page, MREMAP_MAYMOVE));
}

/// Moves pages from the start to a later place.
STEP(move_to)
{
    mapped(mremap(latest, second * page, second * page, MREMAP_MAYMOVE | MREMAP_FIXED,
                  latest + first * page));
}

STEP_OF_SIZE(fail)
{
    CHECK(munmap(latest + 1, pages * page) < 0 && errno == EINVAL);
    CHECK(mprotect(latest + 1, pages * page, PROT_NONE) < 0 && errno == EINVAL);
    CHECK(mmap(latest, pages * page, OPEN, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED &&
          errno == EBADF);
    CHECK(mremap(latest, pages * page, SIZE_MAX / 2, MREMAP_MAYMOVE) == MAP_FAILED);
    errno = EDOM;
    CHECK(munmap(mapped(mmap(NULL, page, OPEN, PRIVATE, -1, 0)), page) == 0 && errno == EDOM);
}

/// Large enough that any allocator maps memory for them.
STEP(allocate)
{
    while (first--)
        used(malloc(second * page));
}

static SITE void churn(void)
{
    char *start = mapped(mmap(NULL, page, OPEN, PRIVATE, -1, 0));
    start = mapped(mremap(start, page, 2 * page, MREMAP_MAYMOVE));
    CHECK(munmap(start + page, page) == 0 && munmap(start, page) == 0);
}

/// The kernel hands out at once the addresses that another thread has just given back.
static SITE void *keep_and_churn(void *count)
{
    for (size_t i = 0; i < (size_t)count; i++) {
        churn();
        mapped(mmap(NULL, page, OPEN, PRIVATE, -1, 0));
    }
    return NULL;
}

STEP_OF_SIZE(in_threads)
{
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++)
        CHECK(!pthread_create(&threads[i], NULL, keep_and_churn, (void *)(pages / THREAD_COUNT)));
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}

static volatile size_t pages_left;

static void unmap_a_page(int signal_number)
{
    (void)signal_number;
    if (pages_left) // NOLINTNEXTLINE(bugprone-signal-handler): it is a bare system call
        munmap(latest + --pages_left * page, page);
}

/// Many of the signals arrive while the thread is inside the probe.
STEP_OF_SIZE(unmap_in_handlers)
{
    pages_left = pages;
    signal(SIGALRM, unmap_a_page);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (pages_left)
        churn();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    churn();
}

static void unmap_every_page(int signal_number)
{
    while (pages_left)
        unmap_a_page(signal_number);
}

STEP_OF_SIZE(unmap_in_one_handler)
{
    pages_left = pages;
    signal(SIGALRM, unmap_every_page);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
    while (pages_left)
        free(used(malloc(40)));
    churn();
}

/// The child takes over the steps.
STEP_OF_SIZE(fork_and_map)
{
    pid_t child = fork();
    int status;
    if (child)
        _exit(child < 0 || waitpid(child, &status, 0) != child || status);
    mapped(mmap(NULL, pages * page, OPEN, PRIVATE, -1, 0));
}

int main(void)
{
    page = (size_t)sysconf(_SC_PAGESIZE);
    static const struct step steps[] = {{"map", map},
                                        {"map_file", map_file},
                                        {"reserve", reserve},
                                        {"map_over", map_over},
                                        {"reserve_over", reserve_over},
                                        {"share_over", share_over},
                                        {"unmap", unmap},
                                        {"open_part", open_part},
                                        {"seal_part", seal_part},
                                        {"close_part", close_part},
                                        {"resize", resize},
                                        {"move_to", move_to},
                                        {"fail", fail},
                                        {"allocate", allocate},
                                        {"in_threads", in_threads},
                                        {"unmap_in_handlers", unmap_in_handlers},
                                        {"unmap_in_one_handler", unmap_in_one_handler},
                                        {"fork_and_map", fork_and_map},
                                        {NULL, NULL}};
    return run_steps(steps);
}
