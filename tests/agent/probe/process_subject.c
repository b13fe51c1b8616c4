// What daemons and servers do to their own process, with allocations in between.
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/agent/probe/subject.h"

enum { FD_LIMIT = 1020, THREAD_COUNT = 3 };

static void *kept;
static volatile bool is_done;

static SITE void keep(size_t count, size_t bytes)
{
    while (count--) {
        void **block = used(malloc(bytes));
        *block = kept;
        kept = block;
    }
}

static void release(size_t count, size_t unused)
{
    (void)unused;
    while (count--) {
        void *block = kept;
        kept = *(void **)block;
        free(block); // NOLINT(bugprone-signal-handler): see release_on_timer
    }
}

static SITE void churn(size_t count, size_t bytes)
{
    while (count--)
        free(used(malloc(bytes))); // NOLINT(bugprone-signal-handler): likewise
}

/// One block from each of 2^depth different stacks.
static SITE void branch(size_t depth, size_t bytes)
{
    if (!depth) {
        used(malloc(bytes));
        return;
    }
    branch(depth - 1, bytes);
    branch(depth - 1, bytes);
}

static void expect_success(pid_t child)
{
    int status;
    CHECK(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

/// The child takes the steps that follow.
static void hand_over(size_t without_handlers, size_t unused)
{
    (void)unused;
    pid_t child = without_handlers ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
    if (child) {
        expect_success(child);
        exit(0);
    }
}

static void check_has_no_ledger(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    for (int fd = STDERR_FILENO + 1; fd < FD_LIMIT; fd++)
        CHECK(fcntl(fd, F_GET_SEALS) < 0);
}

static void close_all(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    for (int fd = STDERR_FILENO + 1; fd < FD_LIMIT; fd++)
        close(fd);
}

/// Puts an empty file on the probe's descriptor, and checks that it is left alone.
static void take_descriptor(size_t depth, size_t bytes)
{
    int ledger = STDERR_FILENO + 1, file = fileno(tmpfile());
    for (; ledger == file || fcntl(ledger, F_GET_SEALS) < 0; ledger++)
        CHECK(ledger < FD_LIMIT);
    CHECK(dup2(file, ledger) == ledger);
    branch(depth, bytes);
    struct stat status, original;
    CHECK(fstat(ledger, &status) == 0 && fstat(file, &original) == 0);
    CHECK(status.st_ino == original.st_ino && status.st_size == 0);
}

static void allocate_after_vfork(size_t depth, size_t bytes)
{
    pid_t child = vfork();
    if (!child) {
        close_all(0, 0);
        branch(depth, bytes);
        _exit(0);
    }
    expect_success(child);
}

static void limit(int resource, rlim_t value)
{
    struct rlimit limits;
    CHECK(getrlimit(resource, &limits) == 0);
    limits.rlim_cur = value;
    CHECK(setrlimit(resource, &limits) == 0);
}

static void limit_file_size(size_t bytes, size_t unused)
{
    (void)unused;
    limit(RLIMIT_FSIZE, bytes);
}

static void limit_descriptors(size_t count, size_t unused)
{
    (void)unused;
    limit(RLIMIT_NOFILE, count);
}

static void *churn_until_done(void *unused)
{
    while (!is_done)
        churn(100, 200);
    return unused;
}

static void fork_among_threads(size_t count, size_t bytes)
{
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++)
        CHECK(pthread_create(&threads[i], NULL, churn_until_done, NULL) == 0);
    while (count--) {
        pid_t child = fork();
        if (!child) {
            keep(100, bytes);
            churn(100, 200);
            release(100, 0);
            _exit(0);
        }
        expect_success(child);
    }
    is_done = true;
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}

static volatile size_t signal_count, fork_period;
static volatile bool is_child_of_handler;
static void *handler_block;

// NOLINTBEGIN(bugprone-signal-handler): the probe must survive programs that break this rule
static SITE void on_timer(int unused)
{
    (void)unused;
    free(handler_block);
    handler_block = used(malloc(500));
    if (++signal_count % fork_period)
        return;
    pid_t child = fork();
    is_child_of_handler = !child;
    if (child)
        expect_success(child);
}
// NOLINTEND(bugprone-signal-handler)

/// glibc bears this because the two sizes stay in separate bins of its per-thread cache.
static void allocate_in_handler(size_t count, size_t period)
{
    fork_period = period;
    handler_block = used(malloc(500));
    churn(1, 40);
    CHECK(signal(SIGALRM, on_timer) != SIG_ERR);
    while (signal_count < count) {
        size_t before = signal_count;
        struct itimerval once = {.it_value.tv_usec = 30 + (long)(before % 50)};
        CHECK(setitimer(ITIMER_REAL, &once, NULL) == 0);
        while (signal_count == before)
            churn(10, 40);
        if (is_child_of_handler) {
            churn(100, 40);
            _exit(0);
        }
    }
    free(handler_block);
}

static volatile size_t blocks_to_release;

// NOLINTBEGIN(bugprone-signal-handler)
static void release_on_timer(int unused)
{
    release(blocks_to_release, (size_t)unused);
    churn(1, 500);
    blocks_to_release = 0;
}
// NOLINTEND(bugprone-signal-handler)

static void release_in_handler(size_t rounds, size_t count)
{
    CHECK(signal(SIGALRM, release_on_timer) != SIG_ERR);
    while (rounds--) {
        keep(count, 200);
        churn(1, 40);
        blocks_to_release = count;
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL) == 0);
        while (blocks_to_release)
            churn(10, 40);
    }
    churn(1, 40);
}

/// The heap is grown beforehand, so that only the probe runs out of memory.
static void exhaust_address_space(size_t heap_bytes, size_t unused)
{
    (void)unused;
    CHECK(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, -1));
    churn(1, heap_bytes);
    limit(RLIMIT_AS, 0);
}

static void *allocate_while_cancelled(void *depth)
{
    close_all(0, 0);
    pthread_cancel(pthread_self());
    branch((size_t)depth, 16);
    is_done = true;
    pthread_testcancel();
    return NULL;
}

static void cancel(size_t depth, size_t unused)
{
    (void)unused;
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, allocate_while_cancelled, (void *)depth) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && is_done);
}

int main(void)
{
    static const struct step steps[] = {{"keep", keep},
                                        {"release", release},
                                        {"churn", churn},
                                        {"branch", branch},
                                        {"hand_over", hand_over},
                                        {"check_has_no_ledger", check_has_no_ledger},
                                        {"close_all", close_all},
                                        {"take_descriptor", take_descriptor},
                                        {"allocate_after_vfork", allocate_after_vfork},
                                        {"limit_file_size", limit_file_size},
                                        {"limit_descriptors", limit_descriptors},
                                        {"fork_among_threads", fork_among_threads},
                                        {"allocate_in_handler", allocate_in_handler},
                                        {"release_in_handler", release_in_handler},
                                        {"exhaust_address_space", exhaust_address_space},
                                        {"cancel", cancel},
                                        {NULL, NULL}};
    return run_steps(steps);
}
