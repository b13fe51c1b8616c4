// A heap with known contents. It prints "ready" and waits for its input to end.
//
//   plants           those of holding_subject.h
//   corrupt          the same, and then it overwrites a chunk's size
//   resizing         a thread resizes, without end, the array that alone holds some blocks
//   forked           a thread frees blocks into its cache; it prints the id of a child instead
//   fiber, handler   one of them waits in a local array, above the frame that holds some blocks
//   vast             it loses an untouched block that crosses a multiple of 1 GiB
//   random SEED      a random graph, for comparison with LeakSanitizer
#include "tests/agent/heap/holding_subject.h"

#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/macros.h"

#define OPAQUE __attribute__((noinline))
#define HIDE(pointer) (~(uintptr_t)(pointer))

enum { PAGE_BYTES = 4096, FIBER_BYTES = 64 << 10, SCRUBBED_BYTES = 32 << 10 };

static void *volatile list, *volatile interior, *volatile tagged, *volatile small, *volatile large;
static void *volatile many_heaps;
static __thread void *volatile own;
static sem_t has_planted;

/// A list, whose blocks are zeroed so that they have no pointers from their earlier lives.
static OPAQUE void *make(size_t bytes, int count)
{
    void *head = NULL;
    for (int i = 0; i < count; i++) {
        void **block = calloc(1, bytes);
        if (!block)
            abort();
        *block = head;
        head = block;
    }
    return head;
}

/// Clears what finished calls have left on the stack and in registers.
static OPAQUE void scrub(void)
{
    char below[SCRUBBED_BYTES];
    explicit_bzero(below, sizeof below);
    free(make(1, 1));
    explicit_bzero(below, sizeof below);
}

static OPAQUE void lose(size_t bytes)
{
    for (int i = 0; i < PLANT_BLOCKS; i++)
        make(bytes, 1);
}

/// Small parents go to the thread's cache, and then to a fast bin, with their pointers still in
/// them.
static OPAQUE void lose_with_freed_parents(void)
{
    void *volatile *parents[PLANT_BLOCKS];
    for (int i = 0; i < PLANT_BLOCKS; i++) {
        parents[i] = make(100, 1);
        parents[i][4] = make(LOST_WITH_FREED_PARENT, 1);
    }
    for (int i = 0; i < PLANT_BLOCKS; i++)
        free((void *)parents[i]);
}

/// As if the buffer had been a block with a pointer, beyond where the stream has written.
static OPAQUE void lose_under_stream(void)
{
    FILE *stream = fopen("/dev/null", "we");
    if (!stream || fputc('x', stream) == EOF)
        abort();
    ((void **)stream->_IO_buf_base)[100] = make(LOST_UNDER_STREAM, PLANT_BLOCKS);
}

static OPAQUE void lose_graphs(void)
{
    for (int i = 0; i < PLANT_BLOCKS; i++) {
        void *volatile *owner = make(LOST_OWNER, 1);
        *owner = make(LOST_WITH_OWNER, 1);
        void *volatile aligned = aligned_alloc(256, LOST_ALIGNED);
        memset(aligned, 0, LOST_ALIGNED);
    }
    for (int i = 0; i < PLANT_BLOCKS / 2; i++) {
        void *volatile *first = make(LOST_IN_CYCLE, 2);
        *(void *volatile *)*first = (void *)first;
    }
}

static OPAQUE void hold_in_globals(void)
{
    list = make(HELD_BY_GLOBAL, LIST_BLOCKS);
    interior = (char *)make(HELD_BY_INTERIOR, PLANT_BLOCKS) + HELD_BY_INTERIOR - 1;
    tagged = (void *)((uintptr_t)make(HELD_BY_TAGGED, PLANT_BLOCKS) | UINT64_C(0xfffc) << 48);
    small = make(20 + 4 * sizeof(void *), 1);
    ((void **)small)[malloc_usable_size(small) / sizeof(void *) - 1] =
        make(HELD_BY_SLACK, PLANT_BLOCKS);
    large = make(LH_MIB, 1);
    ((void **)large)[LH_MIB / 2 / sizeof(void *)] = make(HELD_BY_LARGE_BLOCK, PLANT_BLOCKS);
    own = make(HELD_BY_TLS, PLANT_BLOCKS);
}

static OPAQUE void hold_in_odd_places(void)
{
    int rights = PROT_READ | PROT_WRITE;
    void **mapped = mmap(NULL, PAGE_BYTES, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void **shared = mmap(NULL, PAGE_BYTES, rights, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    void **raw = (void **)syscall(SYS_mmap, NULL, 2 * PAGE_BYTES, rights,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapped[5] = make(HELD_BY_MAPPING, PLANT_BLOCKS);
    shared[5] = make(HELD_BY_SHARED_MAPPING, PLANT_BLOCKS);
    raw[5] = make(HELD_BY_RAW_MAPPING, PLANT_BLOCKS);
    struct epoll_event event = {EPOLLIN, {make(HELD_BY_EPOLL, PLANT_BLOCKS)}};
    if (epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, STDIN_FILENO, &event))
        abort();
}

static ucontext_t fiber, scheduler;

static void run_fiber(void)
{
    LH_UNUSED void *volatile held = make(HELD_BY_FIBER, PLANT_BLOCKS);
    scrub();
    swapcontext(&fiber, &scheduler);
}

static OPAQUE void hold_in_fiber(void)
{
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = make(FIBER_BYTES, 1), .ss_size = FIBER_BYTES};
    makecontext(&fiber, run_fiber, 0);
    swapcontext(&scheduler, &fiber);
}

static void *run_holder(LH_UNUSED void *unused)
{
    LH_UNUSED void *volatile held = make(HELD_BY_OTHERS_STACK, PLANT_BLOCKS);
    own = make(HELD_BY_OTHERS_TLS, PLANT_BLOCKS);
    many_heaps = make(HELD_IN_MANY_HEAPS, MANY_HEAPS_BLOCKS); // more than one heap of an arena
    lose(LOST_BY_THREAD);
    volatile uintptr_t hidden = HIDE(make(HELD_BY_REGISTER, PLANT_BLOCKS));
    scrub();
    sem_post(&has_planted);
    __asm__ volatile("mov %0, %%rbx; not %%rbx; 1: mov %1, %%eax; syscall; jmp 1b"
                     :
                     : "m"(hidden), "i"(SYS_pause)
                     : "rax", "rbx", "rcx", "r11");
    return NULL;
}

static void *run_to_end(LH_UNUSED void *unused)
{
    LH_UNUSED void *volatile dropped = make(LOST_BY_FINISHED_THREAD, PLANT_BLOCKS);
    return make(HELD_BY_RESULT, PLANT_BLOCKS);
}

static int count_threads(void)
{
    char line[256];
    int count = 0;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "Threads:", strlen("Threads:")) == 0)
            count = (int)strtol(line + strlen("Threads:"), NULL, 10);
    if (status)
        fclose(status);
    return count;
}

static OPAQUE void start(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL))
        abort();
}

static OPAQUE void plant(void)
{
    start(run_holder);
    sem_wait(&has_planted);
    int threads = count_threads();
    start(run_to_end);
    while (count_threads() > threads)
        sched_yield();
    hold_in_globals();
    hold_in_odd_places();
    lose(LOST_PLAINLY);
    lose(LOST_LARGE);
    lose_graphs();
    lose_under_stream();
    lose_with_freed_parents();
    hold_in_fiber(); // last, as its stack keeps an allocator's pointers to blocks yet to come
}

static OPAQUE void corrupt(void)
{
    void **block = list;
    for (int i = 0; i < LIST_BLOCKS / 2; i++)
        block = *block;
    ((volatile size_t *)block)[-1] = 0x4141414141414141;
}

static void *run_resizer(LH_UNUSED void *unused)
{
    void **array = make(PLANT_BLOCKS * sizeof *array, 1);
    for (int i = 0; i < PLANT_BLOCKS; i++)
        array[i] = make(HELD_BY_RESIZED, 1);
    scrub();
    sem_post(&has_planted);
    for (size_t turn = 0; array; turn++)
        array = realloc(array, (PLANT_BLOCKS + turn % 2 * 500) * sizeof *array);
    return NULL;
}

static void *run_freer(LH_UNUSED void *unused)
{
    for (size_t i = 0; i < CACHED_BLOCKS; i++)
        free(make(24 + 16 * i, 1));
    sem_post(&has_planted);
    for (;;)
        pause();
    return NULL;
}

static void wait_for_end(void)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
    _exit(0);
}

/// The child ends when its parent does.
static OPAQUE void fork_beside_thread(void)
{
    start(run_freer);
    sem_wait(&has_planted);
    if (!fork()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    }
    wait_for_end();
}

static void report_and_wait(void)
{
    if (write(STDOUT_FILENO, "ready\n", strlen("ready\n")) > 0)
        wait_for_end();
}

static void on_signal(LH_UNUSED int number)
{
    report_and_wait();
}

static OPAQUE void hold_and_suspend(bool has_fiber)
{
    LH_UNUSED void *volatile held[1] = {make(HELD_BY_STACK, PLANT_BLOCKS)};
    scrub();
    if (has_fiber)
        swapcontext(&scheduler, &fiber);
    else
        raise(SIGUSR1);
    held[0] = NULL;
}

static OPAQUE void run_in_local_array(bool has_fiber)
{
    char array[FIBER_BYTES];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = array, .ss_size = sizeof array};
    makecontext(&fiber, report_and_wait, 0);
    if (!has_fiber)
        sigaltstack(&fiber.uc_stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    hold_and_suspend(has_fiber);
    abort();
}

static uint64_t random_state;

static size_t below(size_t limit)
{
    return lh_hash_mix(++random_state) % limit;
}

/// Blocks are freed only before any pointer is made, as allocators use addresses again differently.
static OPAQUE void plant_random(uint64_t seed)
{
    enum { BLOCKS = 3000, ROOTS = 40 };
    static void *volatile roots[ROOTS];
    static uintptr_t hidden[BLOCKS];
    static size_t words[BLOCKS];
    random_state = seed << 32;
    for (size_t i = 0; i < BLOCKS; i++) {
        void *passing = make(8 + below(300), 1);
        words[i] = 1 + below(below(100) ? 30 : 40000);
        hidden[i] = HIDE(make(words[i] * sizeof(void *), 1));
        free(passing);
    }
    for (size_t edges = BLOCKS / 2 + below(BLOCKS); edges > 0; edges--) {
        size_t from = below(BLOCKS), to = below(BLOCKS), inside = below(4) ? 0 : below(words[to]);
        ((void ***)HIDE(hidden[from]))[below(words[from])] = (void **)HIDE(hidden[to]) + inside;
    }
    for (size_t i = 0; i < ROOTS; i++)
        roots[i] = (void *)HIDE(hidden[below(BLOCKS)]);
    own = roots[0];
    roots[0] = NULL;
}

int main(int argc, char **argv)
{
    void *volatile held = NULL;
    sem_init(&has_planted, 0, 0);
    if (argc > 2) {
        plant_random(strtoull(argv[2], NULL, 10));
    } else if (argc > 1 && strcmp(argv[1], "resizing") == 0) {
        start(run_resizer);
        sem_wait(&has_planted);
    } else if (argc > 1 && strcmp(argv[1], "vast") == 0) {
        make(LOST_VAST, 1);
    } else if (argc > 1 && strcmp(argv[1], "forked") == 0) {
        fork_beside_thread();
    } else if (argc > 1 && (strcmp(argv[1], "fiber") == 0 || strcmp(argv[1], "handler") == 0)) {
        run_in_local_array(strcmp(argv[1], "fiber") == 0);
    } else {
        held = make(HELD_BY_STACK, PLANT_BLOCKS);
        plant();
    }
    if (argc > 1 && strcmp(argv[1], "corrupt") == 0)
        corrupt();
    scrub();
    char byte;
    if (write(STDOUT_FILENO, "ready\n", strlen("ready\n")) < 0)
        return 1;
    while (read(STDIN_FILENO, &byte, 1) > 0) {
    }
    return held == argv;
}
