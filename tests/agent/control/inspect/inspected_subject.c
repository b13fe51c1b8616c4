// A process in each of the states that make it hard to stop or to copy.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/macros.h"
#include "tests/agent/control/inspect/inspected.h"
#include "tests/agent/probe/subject.h"

enum { SMALL_STACK_BYTES = 64 << 10, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

static char **arguments;
static atomic_size_t started_count, signal_count, birth_count;
__thread size_t own_number;
void *kept;

static void start(void *(*run)(void *), size_t number)
{
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    CHECK(pthread_create(&thread, &attributes, run, (void *)number) == 0);
    pthread_attr_destroy(&attributes);
}

static void *map(enum area area, size_t bytes, int flags, int fd)
{
    void *at = (void *)page_address(area, 0);
    CHECK(mmap(at, bytes, PROT_READ | PROT_WRITE, flags | MAP_FIXED_NOREPLACE, fd, 0) == at);
    madvise(at, bytes, MADV_NOHUGEPAGE);
    return at;
}

static void fill(enum area area, uint64_t page)
{
    for (uint64_t at = page_address(area, page); at < page_address(area, page + 1); at += 8)
        *(uint64_t *)at = word_at(at);
}

static void conceal(enum area area, size_t bytes)
{
    void *at = (void *)page_address(area, 0);
    CHECK(area != CLOSED || mprotect(at, bytes, PROT_NONE) == 0);
    CHECK(area != WITHHELD || madvise(at, bytes, MADV_DONTDUMP) == 0);
}

static void make_area(size_t area, LH_UNUSED size_t unused)
{
    size_t bytes = AREA_PAGES * PAGE_BYTES;
    int fd = area == OF_FILE ? memfd_create("area", 0) : -1;
    CHECK(fd < 0 || ftruncate(fd, (off_t)bytes) == 0);
    int flags = area == SHARED ? MAP_SHARED | MAP_ANONYMOUS : fd < 0 ? PRIVATE : MAP_PRIVATE;
    volatile char *at = map(area, bytes, flags, fd);
    for (uint64_t page = 0; page < AREA_PAGES; page++)
        if (is_written(page))
            fill(area, page);
        else if (area == OF_FILE)
            (void)at[page * PAGE_BYTES];
    conceal(area, bytes);
}

static void reserve(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    map(SPARSE, SPARSE_BYTES, PRIVATE | MAP_NORESERVE, -1);
    for (uint64_t n = 0; n < SPARSE_PAGE_COUNT; n++)
        fill(SPARSE, sparse_page(n));
}

/// Every `stride`th page of so many.
static void scatter(size_t count, size_t stride)
{
    map(SPARSE, count * stride * PAGE_BYTES, PRIVATE | MAP_NORESERVE, -1);
    for (size_t n = 0; n < count; n++)
        *(uint64_t *)page_address(SPARSE, n * stride) = word_at(page_address(SPARSE, n * stride));
}

SITE static void keep(size_t count, size_t bytes)
{
    for (size_t i = 0; i < count; i++) {
        void **block = used(calloc(1, bytes));
        *block = kept;
        kept = block;
    }
}

/// Nothing wakes it, so any return is a disturbance.
SITE static void *wait_in_epoll(void *number)
{
    own_number = (size_t)number;
    prctl(PR_SET_NAME, "waiter");
    int set = epoll_create1(0);
    started_count++;
    epoll_wait(set, &(struct epoll_event){0}, 1, -1);
    check_failed("epoll_wait returned", __LINE__);
}

static void *wait_for_ever(LH_UNUSED void *unused)
{
    started_count++;
    pause();
    check_failed("pause returned", __LINE__);
}

static void *wait_to_send(LH_UNUSED void *unused)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 3600},
                     sizeof(struct timeval)) == 0);
    while (send(ends[0], "x", 1, MSG_DONTWAIT) == 1)
        continue;
    started_count++;
    send(ends[0], "x", 1, 0);
    check_failed("send returned", __LINE__);
}

static void start_all(void *(*run)(void *), size_t count)
{
    started_count = 0;
    for (size_t i = 0; i < count; i++)
        start(run, 101 + i);
    while (started_count < count)
        sched_yield();
}

static void add_waiters(size_t in_epoll, size_t in_send)
{
    start_all(wait_in_epoll, in_epoll);
    start_all(wait_to_send, in_send);
}

static void add_sleepers(size_t count, LH_UNUSED size_t unused)
{
    start_all(wait_for_ever, count);
}

static int word_set;

static void leave(uint64_t word)
{
    int ends[2];
    word_set = epoll_create1(0);
    CHECK(pipe(ends) == 0);
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = word};
    CHECK(epoll_ctl(word_set, EPOLL_CTL_ADD, ends[0], &event) == 0);
}

static void leave_word(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    leave(EPOLL_WORD);
}

/// So that no stale copy of a pointer holds its block.
SITE static void wipe_stack(void)
{
    char below[SMALL_STACK_BYTES / 2];
    explicit_bzero(below, sizeof below);
}

SITE static void leave_new_block(void)
{
    leave((uintptr_t)used(calloc(1, 200)));
}

static void leave_block(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    leave_new_block();
    wipe_stack();
}

static void close_set(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    close(word_set);
}

static void hide_block(size_t area, LH_UNUSED size_t unused)
{
    void **at = map(area, PAGE_BYTES, area == SHARED ? MAP_SHARED | MAP_ANONYMOUS : PRIVATE, -1);
    *at = used(calloc(1, 100));
    conceal(area, PAGE_BYTES);
}

static void count_signal(LH_UNUSED int signal_number)
{
    signal_count++;
}

__attribute__((noreturn)) static void *signal_itself(LH_UNUSED void *unused)
{
    for (size_t sent = 1;; sent++) {
        raise(SIGRTMIN);
        CHECK(signal_count == sent);
    }
}

static void add_signaller(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    signal(SIGRTMIN, count_signal);
    start(signal_itself, 0);
}

/// Two words, far apart, that only a copy of a running thread would show to differ by more than a
/// few.
static void *count_and_hand_over(LH_UNUSED void *unused)
{
    for (int i = 0; i < 1000; i++) {
        atomic_fetch_add((atomic_ullong *)page_address(PLAIN, 0), 1);
        atomic_fetch_add((atomic_ullong *)page_address(SHARED, 0), 1);
    }
    birth_count++;
    start(count_and_hand_over, 0);
    return NULL;
}

static void churn(size_t count, LH_UNUSED size_t unused)
{
    map(PLAIN, PAGE_BYTES, PRIVATE, -1);
    map(SHARED, PAGE_BYTES, PRIVATE, -1);
    for (size_t i = 0; i < count; i++)
        start(count_and_hand_over, 0);
    while (birth_count < count)
        sched_yield();
}

static int gate[2];

static int wait_at_gate(LH_UNUSED void *unused)
{
    close(gate[1]);
    return read(gate[0], &(char){0}, 1) != 1;
}

static void *fork_and_wait(LH_UNUSED void *unused)
{
    static char stack[SMALL_STACK_BYTES];
    pid_t child = clone(wait_at_gate, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    CHECK(child > 0 && waitpid(child, NULL, 0) == child);
    return NULL;
}

/// Adds a thread that cannot stop until open_gate.
static void vfork_behind_gate(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    CHECK(pipe(gate) == 0);
    start(fork_and_wait, 0);
}

static void open_gate(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    CHECK(write(gate[1], "x", 1) == 1);
}

static void forbid_dumps(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static void *exec_again(void *delay_us)
{
    usleep((useconds_t)(size_t)delay_us);
    execv(arguments[0], arguments);
    check_failed("execv", __LINE__);
}

static void *serve(void *unused);

static void end_first_thread(LH_UNUSED size_t first, LH_UNUSED size_t second)
{
    start(serve, 0);
    CHECK(write(STDOUT_FILENO, ".", 1) == 1);
    pthread_exit(NULL);
}

static void *serve(LH_UNUSED void *unused)
{
    static const struct step steps[] = {{"area", make_area},
                                        {"reserve", reserve},
                                        {"scatter", scatter},
                                        {"keep", keep},
                                        {"waiters", add_waiters},
                                        {"sleepers", add_sleepers},
                                        {"leave_word", leave_word},
                                        {"leave_block", leave_block},
                                        {"close_set", close_set},
                                        {"hide_block", hide_block},
                                        {"signaller", add_signaller},
                                        {"churn", churn},
                                        {"vfork", vfork_behind_gate},
                                        {"open_gate", open_gate},
                                        {"forbid_dumps", forbid_dumps},
                                        {"end_first_thread", end_first_thread},
                                        {0}};
    _exit(run_steps(steps));
}

/// Given a number of threads, it only starts those and execs itself from another, over and over.
int main(int argc, char **argv)
{
    arguments = argv;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // for Yama
    if (argc > 1) {
        start_all(wait_for_ever, strtoul(argv[1], NULL, 10));
        start(exec_again, 5000 + (size_t)getauxval(AT_RANDOM) / 16 % 20000);
    }
    serve(NULL);
}
